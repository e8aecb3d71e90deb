#include "services/output/checkpoints.h"

#include <re2/re2.h>
#include "services/model/strings.h"

namespace trainledger::output {
namespace {

const std::string kWhat = R"((?:checkpoints?|ckpt|snapshot|model|state))";
// "at iteration 100", "for 100", "of size 9.1 GiB", "(sharded)"
const std::string kDetail = R"((?: (?:at|for|from|after|of) (?:[a-z_]+:? +){0,2}[\d.]+(?: [KMGT]i?B)?| \([^)]*\))*)";
const std::string kPath = R"re( +(?:'([^']+)'|"([^"]+)"|`([^`]+)`|(\S+)))re";

// Every line is asked, so most must be turned away cheaply.
bool may_tell_of_checkpoint(std::string_view line) {
  return contains(line, "ving ") || contains(line, "ved") || contains(line, "ckpoint");
}

}  // namespace

std::optional<Sample> checkpoint_in(std::string_view line) {
  if (!may_tell_of_checkpoint(line)) return std::nullopt;
  static const RE2 kVerbFirst(R"((?i)\b(finished saving|done saving|saving|saved|writing|wrote) (?:[\w-]+ ){0,3}?)" +
                              kWhat + kDetail + R"((?: (?:to|at|in|into|as):?|:)?)" + kPath);
  static const RE2 kVerbLast(R"((?i)\b)" + kWhat + kDetail +
                             R"((?: has been| was| is)?(?: successfully)? (saved|written)(?: successfully)?)" +
                             kDetail + R"((?: (?:to|at|in|into|as):?|:))" + kPath);
  // An asynchronous save is not done when training goes on, and the best model may be long behind.
  static const RE2 kDoubt(
      R"((?i)(^|[^\w/.-])(error|failed|cannot|could not|not|skipping|will|would|async|asynchronously|best (model|checkpoint))( |:|$))");
  const re2::StringPiece text(line.data(), line.size());
  std::string verb, single, twice, ticked, bare;
  if (!(RE2::PartialMatch(text, kVerbFirst, &verb, &single, &twice, &ticked, &bare) ||
        RE2::PartialMatch(text, kVerbLast, &verb, &single, &twice, &ticked, &bare)) ||
      RE2::PartialMatch(text, kDoubt))
    return std::nullopt;

  bare.erase(bare.find_last_not_of(".,;:!)") + 1);
  static const RE2 kPathLike(R"(/|[\pL_]\w*\.\pL|\d\.\pL|\pL[-_]?\d|(?i:^(checkpoints?|ckpts?|outputs?)$))");
  Sample sample{.checkpoint = single + twice + ticked + bare,
                .is_saving = lower(verb) == "saving" || lower(verb) == "writing"};
  if (!is_checkpoint_path(sample.checkpoint) || (!bare.empty() && !RE2::PartialMatch(bare, kPathLike)))
    return std::nullopt;

  static const RE2 kStepInWords(R"((?i)\b(?:step|iteration|iter|checkpoints for)[ :=]+(\d{1,15})\b)");
  static const RE2 kStepInPath(R"((?i).*(?:(?:step|iter|checkpoint|ckpt)s?[-_=]?|/)(\d{1,15})(?:[^\w]|$))");
  if (std::string step;
      RE2::PartialMatch(text, kStepInWords, &step) || RE2::PartialMatch(sample.checkpoint, kStepInPath, &step))
    sample.checkpoint_step = parse_integer(step);
  return sample;
}

}  // namespace trainledger::output
