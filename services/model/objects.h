#pragma once

#include "services/model/json.h"
#include "services/model/names.h"
#include "services/model/time.h"

// Readers for the Kubernetes objects that stay JSON.
namespace trainledger {

inline const std::string& kind_of(const Json& object) { return text(field(object, "kind")); }
inline const std::string& name_of(const Json& object) { return text(field(object, "metadata", "name")); }
inline const std::string& namespace_of(const Json& object) { return text(field(object, "metadata", "namespace")); }
inline const std::string& uid_of(const Json& object) { return text(field(object, "metadata", "uid")); }

inline Millis time_of(const Json& value) { return value.is_string() ? parse_time(text(value)).value_or(0) : 0; }
inline Json time_json(Millis time) { return time == 0 ? Json() : Json(format_time(time)); }
inline Millis created_at(const Json& object) { return time_of(field(object, "metadata", "creationTimestamp")); }

inline const std::string& label_of(const Json& object, std::string_view key) {
  return text(field(object, "metadata", "labels", key));
}
inline const std::string& annotation_of(const Json& object, std::string_view key) {
  return text(field(object, "metadata", "annotations", key));
}

inline bool is_study_kind(std::string_view kind) {
  return kind == names::kExperiment || kind == names::kOptimizationJob;
}
// The kinds of kubeflow.org/v1; legacy.h has their readers.
inline bool is_legacy_kind(std::string_view kind) { return kind == names::kPyTorchJob || kind == names::kJaxJob; }
// Those that users apply. A batch Job is a job only as a trial.
inline bool is_training_kind(std::string_view kind) { return kind == names::kTrainJob || is_legacy_kind(kind); }
inline bool is_job_kind(std::string_view kind) { return is_training_kind(kind) || kind == names::kBatchJob; }
inline constexpr std::array kJobKinds = {names::kTrainJob, names::kBatchJob, names::kPyTorchJob, names::kJaxJob};
// That of a kind that users apply, or that a study makes.
const char* api_version_of(std::string_view kind);

// The map that holds an object's `suspend`, and a job's `managedBy` and `activeDeadlineSeconds`.
inline const Json& run_policy(const Json& object) {
  return is_legacy_kind(kind_of(object)) ? field(object, "spec", "runPolicy") : field(object, "spec");
}
inline Json::json_pointer run_policy_path(std::string_view kind) {
  return Json::json_pointer(is_legacy_kind(kind) ? "/spec/runPolicy" : "/spec");
}
inline bool is_suspended(const Json& object) { return flag(field(run_policy(object), "suspend")); }
inline bool is_run_elsewhere(const Json& job) {
  return text(field(run_policy(job), "managedBy")) == names::kMultiKueue;
}
// The type of the condition by which a job of this kind says that it succeeded.
inline const char* success_type(std::string_view kind) { return is_legacy_kind(kind) ? "Succeeded" : "Complete"; }
inline bool is_terminating(const Json& object) { return !field(object, "metadata", "deletionTimestamp").is_null(); }

// "Kind/namespace/name", which tells apart the objects that exist at one time.
inline std::string object_key(std::string_view kind, std::string_view ns, std::string_view name) {
  return std::string(kind).append("/").append(ns).append("/").append(name);
}
inline std::string object_key(const Json& object) {
  return object_key(kind_of(object), namespace_of(object), name_of(object));
}

// The status condition of this type, if it has this status; else null.
const Json& condition(const Json& object, std::string_view type, std::string_view status = "True");
Json make_condition(std::string_view type, bool status, std::string_view reason, std::string_view message,
                    Millis since);

Json owner_reference(const Json& owner);

// A JobSet's replicated jobs, and the parts of one.
inline const Json& replicated_jobs(const Json& job_set) { return field(job_set, "spec", "replicatedJobs"); }
inline const Json& job_spec(const Json& replicated) { return field(replicated, "template", "spec"); }
inline const Json& pod_spec(const Json& replicated) { return field(job_spec(replicated), "template", "spec"); }
inline Json& mutable_pod_template(Json& replicated) { return replicated["template"]["spec"]["template"]; }
inline int64_t replicas_of(const Json& replicated) { return integer(field(replicated, "replicas"), 1); }
inline int64_t parallelism_of(const Json& replicated) { return integer(field(job_spec(replicated), "parallelism"), 1); }
inline int64_t pod_count(const Json& replicated) { return replicas_of(replicated) * parallelism_of(replicated); }
inline const std::string& role_of(const Json& replicated) {
  return text(field(replicated, "template", "metadata", "labels", names::kRoleLabel));
}
const Json& replicated_job_with_role(const Json& job_set, std::string_view role);

std::string subdomain_of(const Json& job_set);

// "<JobSet>-<replicated job>-<job index>-<pod index>": a pod's host name within the subdomain.
std::string pod_hostname(const Json& job_set, std::string_view replicated_job, int64_t job_index, int64_t pod_index);

// The headless Service that a JobSet's pods need, or null if it turns host names off.
Json service_for(const Json& job_set);

// The JobSet as JobSet's own webhook leaves it.
Json with_job_set_defaults(Json job_set);

// A batch Job as the JobSet that would behave like it, so that one model serves both.
Json as_job_set(const Json& batch_job);

// Where a job's pods report progress, below the service's address. Without "/apis/" it is their token's audience.
std::string progress_audience(std::string_view ns, std::string_view name);

}  // namespace trainledger
