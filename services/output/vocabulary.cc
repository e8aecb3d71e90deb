#include "services/output/vocabulary.h"

#include <algorithm>
#include <array>
#include <utility>
#include "services/json/utf8.h"
#include "services/model/mask.h"
#include "services/model/sample.h"
#include "services/model/strings.h"

namespace trainledger::output {
namespace {

using Words = std::vector<std::string_view>;
using Parts = std::vector<std::string>;

// Words with a space between them.
class WordSet {
 public:
  constexpr explicit WordSet(std::string_view words) : words_(words) {}

  bool contains(std::string_view word) const {
    for (size_t at = words_.find(word); !word.empty() && at != std::string_view::npos; at = words_.find(word, at + 1)) {
      const size_t end = at + word.size();
      if ((at == 0 || words_[at - 1] == ' ') && (end == words_.size() || words_[end] == ' ')) return true;
    }
    return false;
  }

 private:
  std::string_view words_;
};

constexpr size_t kMostWords = 5;

constexpr WordSet kMeasures(
    "loss losses acc accuracy ppl perplexity auc auroc auprc f precision prec recall err error mse rmse mae mape nll "
    "logloss mlogloss reward rewards rew return score bleu rouge wer cer iou miou dice map ap psnr ssim fid kl entropy "
    "norm gnorm mfu elbo top cost objective mrr ndcg bpc bpb bpd throughput corr correlation");
constexpr WordSet kConstantBeginnings("max min num n number init initial warmup use world trainable");
constexpr WordSet kConstantEndings(
    "size seed steps epochs iters interval freq frequency every weight decay coef coeff factor scale threshold "
    "momentum dropout layers heads workers params parameters dim devices gpus nodes nnodes procs examples patience "
    "smoothing clip clipping bsz");
constexpr WordSet kIgnoredEndings(
    "rank pid tid port id uid version line lineno eta etc elapsed remaining timestamp ts date datetime created device "
    "cuda gpu cpu node host localhost exitcode code errno status signal process worker thread task replica member "
    "index "
    "idx shard capability python torch pytorch");
constexpr WordSet kSmallWords(
    "a an the in at of to for from with by on is are was were be been and or but than after before over into as not "
    "has have had will took takes using used got found all only about since until reached set info debug warning");
constexpr WordSet kCopulas("is was of");
constexpr WordSet kLevels("INFO DEBUG WARN WARNING ERROR NOTICE TRACE AM PM UTC");
constexpr WordSet kStepWords("step iter iteration itr it batch update round minibatch");
constexpr WordSet kLoneStepWords("steps iters updates num_updates global_steps");
constexpr WordSet kNotCounting(
    "per each every micro warmup best last start max total time sec s ms first final save log");
constexpr WordSet kTotalSteps(
    "total_steps max_steps max_iters max_iter max_iterations train_iters num_train_steps num_training_steps "
    "max_train_steps total_iters num_steps num_iterations total_optimization_steps total_training_steps max_update");
constexpr WordSet kTotalEpochs("epochs total_epochs max_epochs max_epoch num_epochs n_epochs num_train_epochs");

// In lower case, parted at signs, digits and capitals: "valLoss/top1" has val, loss and top.
Parts parts_of(std::string_view name) {
  Parts parts;
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c >= 0x80; };
  for (size_t i = 0; i < name.size(); ++i) {
    if (!is_letter(name[i])) continue;
    const auto is_small = [&](size_t at) { return at < name.size() && name[at] >= 'a' && name[at] <= 'z'; };
    if (i == 0 || !is_letter(name[i - 1]) || (!is_small(i) && is_small(i - 1) && is_small(i + 1))) parts.emplace_back();
    parts.back() += lower(name.substr(i, 1));
  }
  return parts;
}

std::string joined(const Words& words) { return join({words.begin(), words.end()}, " "); }

bool has_measure(const Parts& parts) {
  return std::ranges::any_of(
      parts, [](const std::string& part) { return kMeasures.contains(part) || part.ends_with("loss"); });
}

size_t name_length(const Words& words, Naming naming) {
  if (naming == Naming::kLastWord)
    return words.size() > 1 && split_named(words[words.size() - 2]) != Split::kNone ? 2 : 1;
  size_t count = 1;
  for (; count < std::min(words.size(), kMostWords); ++count) {
    const std::string_view word = words[words.size() - 1 - count];
    const bool is_logger = kLevels.contains(word) || word.starts_with("__") || contains(word, ".");
    if (is_logger || (kSmallWords.contains(lower(word)) && word != "of" && word != "on")) break;
  }
  return count;
}

Role role_of(const std::string& name, const Parts& parts) {
  const std::string whole = join(parts, "_");
  if (whole == "progress_percentage") return Role::kPercentage;
  if (kTotalSteps.contains(whole)) return Role::kTotalSteps;
  if (kTotalEpochs.contains(whole)) return Role::kTotalEpochs;
  if (whole == "v_num") return Role::kIgnored;
  const bool is_ratio = contains(name, "/") || std::ranges::count(parts, "per") > 0;
  const bool measures = has_measure(parts);
  if (!is_ratio && parts.front() != "mean" && kIgnoredEndings.contains(parts.back()) &&
      (!measures || parts.back() == "code"))
    return Role::kIgnored;
  const bool is_variable = !measures && parts.size() > 2 && name == upper(name);  // Of the environment.
  if (is_variable || whole.starts_with("batch_size") || kConstantBeginnings.contains(parts.front()) ||
      kConstantEndings.contains(parts.back()))
    return Role::kConstant;
  if (std::ranges::count(parts, "lr") > 0 || contains(whole, "learning_rate")) return Role::kRate;
  return measures ? Role::kMeasure : Role::kOther;
}

// Whether the words end in a step's or an epoch's name.
bool read_counter(const Words& words, Meaning& meaning) {
  std::string last = lower(words.back());
  if (const size_t slash = last.rfind('/');
      slash != std::string::npos && kTotalSteps.contains(last.substr(slash + 1))) {
    last.resize(slash);  // As in "step/max_steps: 10/100".
  } else if (slash != std::string::npos) {
    const std::string group = last.substr(0, slash);
    if (split_named(group) != Split::kTrain && group != "trainer") return false;
    last.erase(0, slash + 1);
  }
  const bool alone = words.size() == 1;
  const std::string before = alone ? "" : lower(words[words.size() - 2]);
  const bool is_global = last == "global_step" || last == "current_step" || before == "global";
  if (last.starts_with("global_") || last.starts_with("current_") || last.starts_with("train_"))
    last = last == "global_steps" ? "step" : last.substr(last.find('_') + 1);
  const bool is_epoch = last == "epoch" || (last == "ep" && alone);
  const bool is_plural = alone && kLoneStepWords.contains(last) && words.back().size() == last.size();
  if ((!is_epoch && !kStepWords.contains(last) && !is_plural) || kNotCounting.contains(before)) return false;
  if (!alone && (last == "it" || has_measure(parts_of(before)))) return false;
  meaning.role = is_epoch ? Role::kEpoch : Role::kStep;
  meaning.name = is_epoch ? "epoch" : last;
  meaning.precedence = is_global || last == "num_updates" ? 4
                       : last == "step"                   ? 3
                       : last == "batch" || is_plural     ? 1
                                                          : 2;
  // "from step 5", or "from global step 5".
  const auto lead = words.end() - std::min<ptrdiff_t>(before == "global" ? 3 : 2, std::ssize(words));
  meaning.in_sentence = kSmallWords.contains(lower(*lead)) && !kLevels.contains(*lead);
  if (meaning.in_sentence && lead != words.begin()) {
    const Meaning subject = meaning_of(joined({words.begin(), lead}), Naming::kPhrase);
    if (subject.role == Role::kMeasure) meaning.subject = subject.name;
  }
  return true;
}

}  // namespace

Split split_named(std::string_view word) {
  using enum Split;
  static constexpr std::array<std::pair<std::string_view, Split>, 14> kSplits = {{{"train", kTrain},
                                                                                  {"training", kTrain},
                                                                                  {"val", kValidation},
                                                                                  {"vali", kValidation},
                                                                                  {"valid", kValidation},
                                                                                  {"validate", kValidation},
                                                                                  {"validating", kValidation},
                                                                                  {"validation", kValidation},
                                                                                  {"eval", kEvaluation},
                                                                                  {"evaluate", kEvaluation},
                                                                                  {"evaluating", kEvaluation},
                                                                                  {"evaluation", kEvaluation},
                                                                                  {"test", kTest},
                                                                                  {"testing", kTest}}};
  const auto small = [](char c) { return static_cast<char>(static_cast<unsigned char>(c) | 0x20U); };
  if (word.size() < 3) return kNone;
  const auto begins = [&](std::string_view letters) {
    return small(word[0]) == letters[0] && small(word[1]) == letters[1] && small(word[2]) == letters[2];
  };
  if (!begins("tra") && !begins("val") && !begins("eva") && !begins("tes")) return kNone;
  for (const auto& [name, split] : kSplits) {
    if (std::ranges::equal(word, name, {}, small)) return split;
  }
  return kNone;
}

std::string_view prefix_of(Split split) {
  return split == Split::kValidation   ? "val "
         : split == Split::kEvaluation ? "eval "
         : split == Split::kTest       ? "test "
                                       : "";
}

void keep_most_prominent(std::vector<std::pair<std::string, std::string>>& metrics, size_t most) {
  if (metrics.size() <= most) return;
  std::array<std::vector<std::pair<std::string, std::string>>, 4> ranked;
  for (auto& metric : std::exchange(metrics, {})) {
    const Role role = meaning_of(metric.first, Naming::kKey).role;
    const bool is_setting = role == Role::kConstant || role == Role::kTotalSteps || role == Role::kTotalEpochs;
    ranked.at(names_a_loss(metric.first) ? 0
              : role == Role::kMeasure   ? 1
              : is_setting               ? 3
                                         : 2)
        .push_back(std::move(metric));
  }
  for (auto& rank : ranked) std::ranges::move(rank, std::back_inserter(metrics));
  metrics.resize(most);
}

Meaning meaning_of(std::string_view words, Naming naming) {
  Words all = naming == Naming::kKey ? Words{words} : split(words, ' ');
  if (all.empty()) return {.role = Role::kIgnored};
  Meaning meaning;
  for (const std::string_view word : all) {
    if (all.size() > 1 && split_named(word) != Split::kNone) meaning.lead = split_named(word);
  }
  // "The loss is 0.3."
  if (all.size() > 1 && kCopulas.contains(lower(all.back())) && has_measure(parts_of(all[all.size() - 2])))
    all.pop_back();
  if (all.size() > 1 && all.back() == "to" && (all[all.size() - 2] == "rate" || lower(all[all.size() - 2]) == "lr"))
    all.pop_back();
  if (naming != Naming::kKey && read_counter(all, meaning)) return meaning;

  const size_t count = name_length(all, naming);
  const std::string name = joined(Words(all.end() - static_cast<ptrdiff_t>(count), all.end()));
  meaning.name = to_utf8(name);
  if (naming == Naming::kKey && read_counter(all, meaning)) return meaning;
  const Parts parts = parts_of(name);
  for (const std::string& part : parts) {
    if (meaning.split == Split::kNone) meaning.split = split_named(part);
  }
  if (!parts.empty() && parts.front() == "dev") meaning.split = Split::kValidation;
  meaning.role = parts.empty() || meaning.name.size() > kMaxMetricTextBytes ? Role::kIgnored : role_of(name, parts);
  const bool is_plain = meaning.role == Role::kOther || meaning.role == Role::kConstant;
  const std::string first = lower(all.front()), last = lower(all.back());
  const bool tells_of_work = all.size() > 1 && first.ends_with("ing") && split_named(first) == Split::kNone;
  if (is_plain && naming == Naming::kPhrase &&
      (kSmallWords.contains(last) || tells_of_work || all.size() > kMostWords + 2))
    meaning.role = Role::kProse;
  if (meaning.role == Role::kMeasure && naming == Naming::kPhrase && kSmallWords.contains(last))
    meaning.role = Role::kProse;
  meaning.per_epoch =
      is_held_out(meaning.split) || (!parts.empty() && (parts.back() == "epoch" || parts.front() == "best"));
  meaning.secret = looks_secret(replace_all(name, " ", "_"));
  return meaning;
}

}  // namespace trainledger::output
