#pragma once

#include "services/model/measure.h"
#include "services/model/observation.h"
#include "services/model/sample.h"

// The text of an object to what the core reads in it.
namespace trainledger::codec {

// For a JobObject, a JobSet, a StudyObject or a Manifest. Text that is not JSON throws a BadRequest.
template <class T>
T object_in(std::string_view json);

// As an observation of this kind holds it.
ObjectState state_in(std::string_view json, std::string_view kind);

// Nothing if the job has no rule, or one that cannot be read.
std::optional<MeasureRule> measure_rule_of(const JobObject& job);

// The `trainerStatus` of Kubeflow's progress protocol. Throws an Invalid error that names each bad field.
Sample sample_from_report(const JsonText& trainer_status);

}  // namespace trainledger::codec
