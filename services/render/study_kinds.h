#pragma once

#include "services/render/rules.h"
#include "services/render/study_spec.h"

// What differs between the kinds of study, and what they share. Private to this library.
// The readers take any JSON: what they cannot use, they tell `rules` of and leave out.
namespace trainledger::render {

inline constexpr size_t kMaxParameters = 100;

// Fills in the defaults of an object that fits its schema, and throws all that is wrong with it.
void admit_study(Json& study);

// Repairs what Katib's own client sends wrongly, ahead of the schema.
void mend_experiment(Json& experiment);
void default_experiment(Json& spec);
void read_experiment(const Json& experiment, StudySpec& study, Rules& rules);

void default_optimization_job(Json& spec);
void read_optimization_job(const Json& job, StudySpec& study, Rules& rules);

// Reads `min`, `max` and `step` into a parameter whose other fields are set.
void read_bounds(const Json& bounds, const std::string& path, Parameter& parameter, Rules& rules);
void add_objective(Objective objective, const std::string& path, StudySpec& study, Rules& rules);
void read_choices(const Json& choices, const std::string& path, Parameter& parameter, Rules& rules);

// Where a method and its settings were written.
struct MethodSource {
  std::string name;
  std::string settings;
};

// Each gives the method its one name, and checks its settings against the rest of the study.
// `has_steps` says whether the kind of study can give a range a step.
void check_sampler(StudySpec& study, const MethodSource& source, bool has_steps, Rules& rules);
void check_pruner(StudySpec& study, const MethodSource& source, Rules& rules);

}  // namespace trainledger::render
