#pragma once

#include "services/kubernetes/access.h"
#include "storage/store.h"

// The admission hooks. Each takes an AdmissionReview's `request` and gives its `response`, without the UID.
namespace trainledger::kubernetes {

// Refuses a TrainJob, runtime or study in the words that would otherwise fail it. Anyone can reach a hook, so only
// an answer that is surely `for_api_server` depends on what else the cluster holds.
Json validate(const Json& request, bool for_api_server, Client& client, Access& access, const storage::Store& store);

// Fills in an Experiment's defaults, which its clients read back.
Json default_study(const Json& request);

// Dates each runtime patch that is new or changed.
Json stamp_patches(const Json& request, Millis now);

}  // namespace trainledger::kubernetes
