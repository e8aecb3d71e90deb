#pragma once

#include "services/model/error.h"
#include "services/model/measure.h"
#include "services/model/object.h"
#include "services/model/space.h"

namespace trainledger {

struct Objective {
  std::string metric;
  bool maximize = false;

  bool operator==(const Objective&) const = default;
};

// What an Experiment or OptimizationJob asks for, its annotations included.
struct StudySpec {
  Space space;
  Method sampler;
  Method pruner;
  uint64_t seed = 0;

  MeasureRule measure;
  std::string strategy;  // Which of the objective's values counts: min, max or latest.
  std::optional<double> goal;
  std::vector<Objective> other_objectives;

  std::optional<int64_t> max_trials;
  int64_t parallel_trials = 1;
  std::optional<int64_t> max_failed_trials;
  bool forgives_divergence = false;  // A trial whose objective is not finite does not count as failed.
  int64_t max_reruns = 3;
  bool retains_jobs = true;

  // GJSON paths; empty where the job's own ending decides.
  std::string success_condition;
  std::string failure_condition;

  std::string warm_start;
  std::vector<Assignment> first_trials;

  FieldErrors errors;  // With any, the study can be recorded but not run.
};

// As Katib lists them: in the order of the space.
std::vector<NamedValue> assignment_list(const StudySpec& spec, const Assignment& assignment);

}  // namespace trainledger
