#pragma once

#include "services/json/json.h"
#include "services/model/pod.h"

// What Kubernetes and JobSet make of a failure, by a Job's and a JobSet's policies.
namespace trainledger::render {

inline constexpr int64_t kDefaultBackoffLimit = 6;

// The action of the Job's first rule on exit codes that this failed pod matches; else Count.
std::string pod_failure_action(const Json& spec, const Pod& pod);

// Whether a JobSet's policy, or one of its rules, is about this replicated job.
bool is_target(const Json& policy, const std::string& replicated_job);
std::string job_failure_action(const Json& policy, const std::string& replicated_job, const Note& failure);

}  // namespace trainledger::render
