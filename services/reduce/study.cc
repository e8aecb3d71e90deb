#include "services/reduce/study.h"
#include <fmt/core.h>

namespace trainledger::reduce {

int64_t Study::count(TrialState state) const {
  if (const auto found = finished_counts.find(state); found != finished_counts.end()) return found->second;
  return std::ranges::count_if(trials, [&](const auto& item) { return item.second.state == state; });
}

int64_t Study::finished() const {
  int64_t sum = 0;
  for (const auto& [state, number] : finished_counts) sum += number;
  return sum;
}

void read_spec(Study& study) { std::tie(study.spec, study.defaults) = render::spec_of(study.object); }

std::string caveat_of_best(const Study& study) {
  if (!study.best || study.best->ran_to_its_end()) return "";
  const Trial& best = *study.best;
  const char* fate = best.diverged ? "diverged" : best.state == TrialState::kPruned ? "was pruned" : "was stopped";
  return fmt::format("trial {} {}, and is the best only because no trial ran to its end with a finite {}", best.name,
                     fate, study.spec.measure.objective);
}

std::optional<double> objective_in(const StudySpec& spec, const std::map<std::string, Range>& metrics) {
  const auto found = metrics.find(spec.measure.objective);
  if (found == metrics.end()) return std::nullopt;
  const Range& range = found->second;
  return finite_number(spec.strategy == "min" ? range.min : spec.strategy == "max" ? range.max : range.latest);
}

}  // namespace trainledger::reduce
