#pragma once

#include "services/kinds/manifests.h"
#include "services/render/yaml.h"

namespace trainledger::render {

struct Options {
  std::string progress_url;    // Empty leaves progress reporting off.
  std::string progress_ca;     // If set, it is given to the pods in a ConfigMap.
  std::string gang_scheduler;  // For a job of replicas: volcano, or the name of one with the coscheduling plugin.
  std::string own_image;       // Empty where no init container is needed for a job's code.
  int64_t resizes = 0;

  // An object that lists a job's pods is made anew for each size, so that none has to be changed.
  std::string size_suffix() const { return resizes == 0 ? "" : "-" + std::to_string(resizes); }
};

// The objects that a TrainJob wants: its JobSet first, then any others, and its Service.
// Throws an Invalid error if the job does not fit the runtime.
Json render_job(const Json& job, const Json& runtime, const Options& options = {});

// The same for objects that come from a cluster, whose CRDs may have checked and defaulted little.
Json render_checked(const Json& job, const Json& runtime, const Options& options = {});

// What is accepted, but does not work as its author may think.
std::vector<std::string> train_job_warnings(const Json& job, const Json& runtime);

// The object_key of the runtime that a job refers to.
std::string runtime_key(const Json& job);

// Runtimes by object_key.
using Runtimes = std::map<std::string, Json>;

// Throws an Invalid error, with a suggestion, if the job's runtime is not among them.
const Json& runtime_for(const Json& job, const Runtimes& runtimes);

// `runtimes`, and over them those among `documents`.
Runtimes runtimes_with(Runtimes runtimes, const std::vector<Document>& documents);

// Those of deploy/runtimes.
const Runtimes& builtin_runtimes();

}  // namespace trainledger::render
