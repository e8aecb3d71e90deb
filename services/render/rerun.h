#pragma once

#include "services/kinds/manifests.h"
#include "services/model/arguments.h"

// From a stored job or study to a manifest that can be applied.
namespace trainledger::render {

// Without its identity and status, and without what a study, a queue or a stop has added.
Json manifest_of(const Json& object);

// What a run's flags may set. Whatever is empty stays as it is.
struct RunChanges {
  std::string name;
  std::string runtime;
  std::string image;
  std::optional<int64_t> nodes;
  std::optional<int64_t> gpus;
  StringMap env;
  Words arguments;
  StringMap parameters;
};

// Throws an Invalid error for a change that this job cannot take.
void change_run(Json& job, const RunChanges& changes);

// A new job like this one. Unless it is given a name, it has a `generateName`.
Json rerun_of(const Json& job, const RunChanges& changes);

// The study with room for `more` trials beyond those that it has or plans.
Json extended(const Json& study, int64_t more);

// The parts of a job's manifest that hold the command, image and variables of its training, the first rank's first.
std::vector<Json*> programs_in(Json& job);

}  // namespace trainledger::render
