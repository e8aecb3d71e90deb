#pragma once

#include "services/model/job_object.h"
#include "services/model/pod.h"
#include "services/model/settings.h"

// The objects and patches that a job's reducer asks for, with no tree in sight.
namespace trainledger::render {

// These three throw an Invalid error that lists the job's faults. The JobSet comes first among its objects.
void check_job(const JobObject& job);
std::vector<Manifest> objects_of_train_job(const JobObject& job, const Manifest& runtime, const Settings& settings,
                                           int64_t resizes);
std::vector<Manifest> objects_of_legacy_job(const JobObject& job, const Settings& settings, int64_t resizes);

// The parts of the replicas' pod templates that a queue may change while it is suspended.
JsonText placement_of(const JobObject& job);

// A batch Job, or a job that the stock v1 operator runs, as the JobSet that would have such pods.
JobSet stand_in_for(const JobObject& job);

JsonText with_suspend(const Manifest& job_set, bool suspend);

// The headless Service that the JobSet owns.
Manifest service_owned_by(const JobSet& job_set);

// Whether a pod template of the later JobSet lacks a selector, toleration, gate, label or annotation of the earlier.
bool has_lost_placement(const JobSet& earlier, const JobSet& later);

// JSON Patches. That for a JobSet is null if nothing is to change.
JsonText job_set_patch(const JobSet& desired, bool suspend, const JobSet& observed);
JsonText numbering_patch(const Pod& pod);
JsonText run_policy_patch();
JsonText size_patch(const JobObject& job, int64_t nodes);

}  // namespace trainledger::render
