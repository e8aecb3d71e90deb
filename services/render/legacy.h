#pragma once

#include "services/kinds/legacy.h"
#include "services/render/render.h"

// The jobs of replicas. Each function throws an Invalid error that lists every fault.
namespace trainledger::render {

// For a job that fits the schema. Gives it the `runPolicy` without which its clients cannot read it.
void admit_legacy_job(Json& job);
void validate_legacy_update(const Json& before, const Json& after, bool idle);

// What is accepted, but does not work as its author may think.
std::vector<std::string> legacy_warnings(const Json& job, const Options& options);

// As `render_job`. Each replica is a Job of one pod, because only a Job's index can count across replicated jobs.
Json render_legacy_job(const Json& job, const Options& options = {});

// What the job gives every container.
Json legacy_environment(const Json& job, const legacy::Place& place);

// Those replace the container's own variables.
void give_environment(Json& container, const Json& env);

// Gives the main container the framework's port, unless it declares that.
void open_legacy_port(const Json& job, const legacy::Replicas& replicas, Json& pod);

// In a container's env, command and args: the stock operator's host names become those that `host_of` gives.
void rename_hosts(const Json& job, Json& container, const legacy::HostOf& host_of);

struct Conversion {
  Json objects;                    // A TrainingRuntime and its TrainJob.
  std::vector<std::string> notes;  // What does not carry over.
};

Conversion convert_legacy_job(const Json& job);

}  // namespace trainledger::render
