#pragma once

#include "services/json/json.h"
#include "services/model/error.h"

// The rules that need only the object itself. Each function throws an Invalid error that lists every fault.
namespace trainledger::render {

// Checks an object of any kind that we take, and fills in its namespace and its CRD's defaults.
void admit_object(Json& object, const std::string& default_namespace);

// Whether it is of a kind that we do not take, and that is not Kubeflow's either.
bool is_of_another_project(const Json& object);

// A checked copy of an object that exists already, and so keeps its UID.
Json admitted(Json object);

// As `admit_object`, for a job that a study makes.
void admit_trial_job(Json& job);

// `before` has its status. Only an Experiment's three counts can change.
void validate_study_update(const Json& before, const Json& after);

// `suspended_and_idle`: the job's pods have stopped, or never started.
void validate_train_job_update(const Json& before, const Json& after, bool suspended_and_idle);

}  // namespace trainledger::render
