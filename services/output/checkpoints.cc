#include "services/output/checkpoints.h"

#include <re2/re2.h>
#include "services/model/strings.h"

namespace trainledger::output {
namespace {

// Every line is asked, so most must be turned away cheaply.
bool may_tell_of_checkpoint(std::string_view line) {
  return contains(line, "ving ") || contains(line, "ved") || contains(line, "ckpoint");
}

// A word that is not quoted may as well be a time, a count or prose.
bool is_path(const std::string& word, bool ends_line_after_to) {
  static const RE2 kPathLike(R"(/|[\pL_]\w*\.\pL|\d\.\pL|\pL[-_]?\d)");
  static const RE2 kOther(
      R"((?i)[\d.]+/[\d.]+|[\d:.+TZ-]+|(step|epoch|iter)\d+|disk|file|storage|hub|memory|cpu|s3|gcs|wandb|mlflow)");
  return !RE2::FullMatch(word, kOther) && (ends_line_after_to || RE2::PartialMatch(word, kPathLike));
}

}  // namespace

bool speaks_of_checkpoints(std::string_view line) {
  static const RE2 kWord("(?i)checkpoint|ckpt|snapshot");
  return RE2::PartialMatch({line.data(), line.size()}, kWord);
}

std::optional<Sample> checkpoint_in(std::string_view line) {
  if (!may_tell_of_checkpoint(line)) return std::nullopt;
  static const std::string kWhat = R"((?:(?:model |state )?(?:checkpoints?|ckpt|snapshot)|(?:model )?state|model))";
  // "at iteration 100", "for 100", "of size 9.1 GiB", "(sharded)"
  static const std::string kDetail =
      R"((?: (?:at|for|from|after|of) (?:[a-z_]+:? +){0,2}[\d.]+(?: [KMGT]i?B)?| \([^)]*\))*)";
  static const std::string kPath = R"re( +(?:'([^']+)'|"([^"]+)"|`([^`]+)`|(\S+)))re";
  static const RE2 kVerbFirst(R"((?i)\b(finished saving|done saving|saving|saved|writing|wrote) (?:[\w-]+ ){0,3}?)" +
                              kWhat + kDetail + R"((?: (?:to|at|in|into|as):?|:)?)" + kPath);
  static const RE2 kVerbLast(R"((?i)\b)" + kWhat + kDetail +
                             R"((?: has been| was| is)?(?: successfully)? (saved|written)(?: successfully)?)" +
                             kDetail + R"((?: (?:to|at|in|into|as):?|:))" + kPath);
  // An asynchronous save is not done when training goes on, the best model may be long behind, and a part or an export
  // is nothing to resume from.
  static const RE2 kDoubt(
      R"((?i)(^|[^\w/.-])(improved|onnx|ema|optimizer|scheduler|tokenizer|error|failed|cannot|could not|not|skipping|will|would|async|asynchronously|best (model|checkpoint))( |:|$))");
  const re2::StringPiece text(line.data(), line.size());
  std::string verb, single, twice, ticked, bare;
  if (!(RE2::PartialMatch(text, kVerbFirst, &verb, &single, &twice, &ticked, &bare) ||
        RE2::PartialMatch(text, kVerbLast, &verb, &single, &twice, &ticked, &bare)) ||
      RE2::PartialMatch(text, kDoubt))
    return std::nullopt;

  bare.erase(bare.find_last_not_of(".,;:!)") + 1);
  static const RE2 kLastWord(R"((?i)(checkpoint|snapshot)( saved)? to \S+\s*$)");
  // It is renamed once it is whole.
  static const RE2 kTemporary(R"(-checkpoint-tmp|[._](tmp|temp|partial|incomplete)/?$)");
  Sample sample{.checkpoint = replace_all(single + twice + ticked + bare, "/tmp-checkpoint-", "/checkpoint-"),
                .is_saving = lower(verb) == "saving" || lower(verb) == "writing"};
  if (!is_checkpoint_path(sample.checkpoint) || RE2::PartialMatch(sample.checkpoint, kTemporary) ||
      (!bare.empty() && !is_path(bare, RE2::PartialMatch(text, kLastWord))))
    return std::nullopt;

  static const RE2 kShard(R"(-\d+-of-\d+\.)");
  sample.is_saving = sample.is_saving || RE2::PartialMatch(sample.checkpoint, kShard);

  static const RE2 kStepInWords(R"((?i)\b(?:step|iteration|iter|checkpoints for)[ :=]+(\d{1,15})\b)");
  static const RE2 kStepInPath(R"((?i).*(?:step|iter|checkpoint|ckpt)s?[-_=]?(\d{1,15})(?:[^\w]|$))");
  static const RE2 kStepAsName(R"(/(\d{1,15})/?$)");
  if (std::string step; RE2::PartialMatch(text, kStepInWords, &step) ||
                        RE2::PartialMatch(sample.checkpoint, kStepInPath, &step) ||
                        RE2::PartialMatch(sample.checkpoint, kStepAsName, &step))
    sample.checkpoint_step = parse_integer(step);
  return sample;
}

}  // namespace trainledger::output
