#include "services/render/failure_policy.h"

#include <re2/re2.h>

namespace trainledger::render {

std::string pod_failure_action(const Json& spec, const Pod& pod) {
  for (const Json& rule : field(spec, "podFailurePolicy", "rules")) {
    const Json& codes = field(rule, "onExitCodes");
    const std::string& only = text(field(codes, "containerName"));
    for (const Container& container : pod.containers) {
      if (codes.is_null() || !container.exit || container.exit->code == 0 || (!only.empty() && only != container.name))
        continue;
      const Json& values = field(codes, "values");
      const bool listed = std::find(values.begin(), values.end(), container.exit->code) != values.end();
      if (listed == (field(codes, "operator") == "In")) return text(field(rule, "action"));
    }
  }
  return "Count";
}

bool is_target(const Json& policy, const std::string& replicated_job) {
  const Json& targets = field(policy, "targetReplicatedJobs");
  return targets.empty() || holds(targets, replicated_job);
}

std::string job_failure_action(const Json& policy, const std::string& replicated_job, const Note& failure) {
  for (const Json& rule : field(policy, "rules")) {
    const Json& reasons = field(rule, "onJobFailureReasons");
    const Json& patterns = field(rule, "onJobFailureMessagePatterns");
    const auto matches = [&](const Json& pattern) {
      return RE2::PartialMatch(failure.message, RE2(text(pattern), RE2::Quiet));
    };
    if (is_target(rule, replicated_job) && (reasons.empty() || holds(reasons, failure.reason)) &&
        (patterns.empty() || std::any_of(patterns.begin(), patterns.end(), matches))) {
      return text(field(rule, "action"));
    }
  }
  return "RestartJobSet";
}

}  // namespace trainledger::render
