#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The words that trainers print.
namespace trainledger::output {

// The data that a value was measured on.
enum class Split : uint8_t { kNone, kTrain, kValidation, kEvaluation, kTest };

inline bool is_held_out(Split split) { return split > Split::kTrain; }

// kNone unless the word is one such as "val", "Testing" or "train".
Split split_named(std::string_view word);
// What stands before a name to keep its curve apart from the training's.
std::string_view prefix_of(Split split);

enum class Role : uint8_t {
  kOther,
  kMeasure,   // Such as a loss or an accuracy.
  kRate,      // The learning rate, which is printed both as a setting and as a curve.
  kConstant,  // Such as a size or a seed: a setting, unless it changes.
  kStep,
  kEpoch,
  kTotalSteps,
  kTotalEpochs,
  kPercentage,
  kProse,   // A sentence's words, which merely have a number after them.
  kIgnored  // Such as a rank, a port or a time of day.
};

// What the words before a number say of it.
struct Meaning {
  std::string name;
  Role role = Role::kOther;
  Split split = Split::kNone;  // As the name itself says.
  Split lead = Split::kNone;   // As a word of its own says, which then holds for the rest of the line.
  int precedence = 0;          // Among a line's steps the highest counts.
  bool in_sentence = false;    // Of a step or an epoch, as in "resuming from step 5".
  bool per_epoch = false;      // A bar keeps showing it while the others change.
  bool secret = false;
  std::string subject;  // Of a step or an epoch: the "loss" of "loss at step 5: 0.3".
};

enum class Naming : uint8_t {
  kPhrase,    // As before a colon or a space: the name may have several words.
  kLastWord,  // As in "name=value".
  kKey        // A dictionary's key or a column's heading, which is taken whole.
};

Meaning meaning_of(std::string_view words, Naming naming);

// Where there is room for only some names and their values: losses, then other measures, and settings last.
void keep_most_prominent(std::vector<std::pair<std::string, std::string>>& metrics, size_t most);

}  // namespace trainledger::output
