#include "services/model/trial.h"

namespace trainledger {
namespace {

// Calls `visit` with each key, and that field of both trials.
void for_each_pair(Trial& first, const Trial& second, auto visit) {
  std::vector<const void*> seconds;
  Trial::fields(second, [&](const char*, const auto& value) { seconds.push_back(&value); });
  auto next = seconds.begin();
  Trial::fields(first, [&]<class Value>(const char* key, Value& value) {
    visit(key, value, *static_cast<const Value*>(*next++));
  });
}

}  // namespace

TrialChange TrialChange::between(const Trial& before, const Trial& after) {
  TrialChange change{.values = after};
  for_each_pair(change.values, before, [&]<class Value>(std::string_view key, Value& later, const Value& earlier) {
    if (key == "name" || later != earlier) {
      change.keys.emplace(key);
    } else {
      later = {};
    }
  });
  if (after.marks.size() > before.marks.size() &&
      std::equal(before.marks.begin(), before.marks.end(), after.marks.begin())) {
    change.new_marks.assign(after.marks.begin() + std::ssize(before.marks), after.marks.end());
    change.values.marks.clear();
    change.keys.erase("marks");
  }
  return change;
}

void TrialChange::apply_to(Trial& trial) const {
  for_each_pair(trial, values, [&](const char* key, auto& present, const auto& given) {
    if (keys.contains(key)) present = given;
  });
  trial.marks.insert(trial.marks.end(), new_marks.begin(), new_marks.end());
}

}  // namespace trainledger
