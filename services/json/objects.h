#pragma once

#include "services/json/json.h"
#include "services/model/names.h"
#include "services/model/pod.h"
#include "services/model/time.h"

// Readers for Kubernetes objects as trees.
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

inline bool is_terminating(const Json& object) { return !field(object, "metadata", "deletionTimestamp").is_null(); }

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

// Fills in the containers and requested resources of a pod that has this spec.
void describe_pod_spec(const Json& spec, Pod& pod);

}  // namespace trainledger
