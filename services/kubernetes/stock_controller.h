#pragma once

#include <set>

#include "services/kubernetes/lease.h"
#include "services/reduce/job.h"

// What Kubeflow's own controller leaves in a cluster, and needs to find there.
namespace trainledger::kubernetes {

// Whether Katib's controller may be at work. It holds no Lease by default, but always has its webhooks.
bool may_have_katib(Client& client, const std::stop_token& stop = {});

// The same for the v1 training operator, which has had a webhook since 1.8.
bool may_have_training_operator(Client& client, const std::stop_token& stop = {});
inline constexpr const char* kTrainingOperatorLease = "1ca428e5.training-operator.kubeflow.org";

// What pins the job to its J-runtime-snapshot; nothing if it has none.
std::optional<JobPinned> pin_from_snapshot(Client& client, const JobObject& job, Settings settings,
                                           const std::stop_token& stop = {});

// Writes that ConfigMap, unless it is there.
void write_snapshot(Client& client, const Json& train_job, const Json& runtime, const std::stop_token& stop = {});

// The conditions that it should find on a job of ours, if they are not the present ones.
std::optional<Json> conditions_for_hand_back(const reduce::Job& job);

// Writes them, beside any that others have added.
void write_conditions(Client& client, const Json& train_job, const Json& conditions, const std::stop_token& stop);

// The webhooks of its that refuse every TrainJob once it has stopped.
std::vector<std::string> fail_closed_webhooks(Client& client);

}  // namespace trainledger::kubernetes
