#pragma once

#include "services/json/objects.h"
#include "services/kinds/kinds.h"

// Readers for the manifests of jobs, whatever their kind.
namespace trainledger {

// The map that holds an object's `suspend`, and a job's `managedBy` and `activeDeadlineSeconds`.
inline const Json& run_policy(const Json& object) {
  return is_legacy_kind(kind_of(object)) ? field(object, "spec", "runPolicy") : field(object, "spec");
}
inline Json::json_pointer run_policy_path(std::string_view kind) {
  return Json::json_pointer(is_legacy_kind(kind) ? "/spec/runPolicy" : "/spec");
}
// Where a job of this kind says how many nodes or Workers it has.
Json::json_pointer size_path(std::string_view kind);
inline bool is_suspended(const Json& object) { return flag(field(run_policy(object), "suspend")); }
inline bool is_run_elsewhere(const Json& job) {
  return text(field(run_policy(job), "managedBy")) == names::kMultiKueue;
}

// A batch Job as the JobSet that would behave like it, so that one model serves both.
Json as_job_set(const Json& batch_job);

}  // namespace trainledger
