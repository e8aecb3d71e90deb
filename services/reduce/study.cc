#include "services/reduce/study.h"
#include <fmt/core.h>

namespace trainledger::reduce {

int64_t Study::count(const std::string& state) const {
  if (const auto found = finished_counts.find(state); found != finished_counts.end()) return found->second;
  return std::ranges::count_if(trials, [&](const auto& item) { return item.second.state == state; });
}

int64_t Study::finished() const {
  int64_t sum = 0;
  for (const auto& [state, number] : finished_counts) sum += number;
  return sum;
}

void read_spec(Study& study) {
  study.spec = render::read_study(study.object);
  study.defaulted = pick(study.object, {"apiVersion", "kind", "metadata", "spec"});
  if (study.spec.errors.empty()) study.defaulted["spec"] = render::spec_with_defaults(study.object);
}

std::string save(const Study& study) { return dump(study); }

Study restore_study(std::string_view snapshot) {
  auto study = parse_json(snapshot, "a snapshot").get<Study>();
  read_spec(study);
  return study;
}

Json trial_changes(const Trial& before, const Trial& after) {
  const Json earlier = before;
  const Json later = after;
  Json changes = {{"name", after.name}};
  for (const auto& item : earlier.items()) {
    if (!later.contains(item.key())) changes[item.key()] = nullptr;
  }
  for (const auto& item : later.items()) {
    if (item.value() != field(earlier, item.key())) changes[item.key()] = item.value();
  }
  if (after.marks.size() > before.marks.size() &&
      std::equal(before.marks.begin(), before.marks.end(), after.marks.begin())) {
    changes["newMarks"] = std::vector<Mark>(after.marks.begin() + std::ssize(before.marks), after.marks.end());
    changes.erase("marks");
  }
  return changes;
}

void apply_changes(Trial& trial, const Json& changes) {
  Json fields = trial;
  fields.update(changes);
  trial = fields.get<Trial>();
  for (const Json& mark : field(changes, "newMarks")) trial.marks.push_back(mark.get<Mark>());
}

std::string caveat_of_best(const Study& study) {
  if (!study.best || study.best->ran_to_its_end()) return "";
  const Trial& best = *study.best;
  const char* fate = best.diverged ? "diverged" : best.state == trial_state::kPruned ? "was pruned" : "was stopped";
  return fmt::format("trial {} {}, and is the best only because no trial ran to its end with a finite {}", best.name,
                     fate, study.spec.measure.objective);
}

std::optional<double> objective_in(const render::StudySpec& spec, const std::map<std::string, Range>& metrics) {
  const auto found = metrics.find(spec.measure.objective);
  if (found == metrics.end()) return std::nullopt;
  const Range& range = found->second;
  return finite_number(spec.strategy == "min" ? range.min : spec.strategy == "max" ? range.max : range.latest);
}

}  // namespace trainledger::reduce
