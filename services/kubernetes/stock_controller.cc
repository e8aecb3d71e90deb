#include "services/kubernetes/stock_controller.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "services/codec/objects.h"
#include "services/codec/trees.h"
#include "services/engine/clock.h"
#include "services/reduce/decide.h"
#include "services/render/render.h"

namespace trainledger::kubernetes {
namespace {

constexpr const char* kSnapshotSuffix = "-runtime-snapshot";

std::string snapshot_name(const Json& train_job) { return name_of(train_job) + kSnapshotSuffix; }

bool may_have_webhooks(Client& client, const char* kind, const char* name, const std::stop_token& stop) {
  const HttpResponse response =
      client.send({.target = path_of("admissionregistration.k8s.io/v1", kind, "", name)}, stop);
  if (!response.ok() && response.status != 403 && response.status != 404) response.raise();
  return response.status != 404;
}

}  // namespace

bool may_have_katib(Client& client, const std::stop_token& stop) {
  return may_have_webhooks(client, "MutatingWebhookConfiguration", "katib.kubeflow.org", stop);
}

bool may_have_training_operator(Client& client, const std::stop_token& stop) {
  return may_have_webhooks(client, "ValidatingWebhookConfiguration", "validator.training-operator.kubeflow.org", stop);
}

std::optional<JobPinned> pin_from_snapshot(Client& client, const JobObject& job, Settings settings,
                                           const std::stop_token& stop) {
  const Json train_job = tree_of(job.head);
  const Json snapshot =
      client.find(path_of("v1", names::kConfigMap, namespace_of(train_job), snapshot_name(train_job)), stop);
  if (entry(field(snapshot, "metadata", "ownerReferences"), uid_of(train_job), "uid").is_null()) return std::nullopt;
  Json runtime;
  try {
    for (const auto& document : render::read_yaml(text(field(snapshot, "data", "runtime")), name_of(snapshot)))
      runtime = document.value;
  } catch (const Error& error) {
    spdlog::warn("the live runtime is used for job {}: {}", name_of(train_job), error.what());
  }
  if (field(runtime, "spec").is_null()) return std::nullopt;
  runtime["metadata"] = pick(field(runtime, "metadata"), {"name", "namespace", "uid", "labels"});
  settings.manage = false;
  return reduce::pin_for({.time = engine::wall_time(), .object = job}, settings,
                         [&](const JobObject&) { return codec::object_in<Manifest>(dump(runtime)); });
}

void write_snapshot(Client& client, const Json& train_job, const Json& runtime, const std::stop_token& stop) {
  const Json snapshot = {
      {"apiVersion", "v1"},
      {"kind", names::kConfigMap},
      {"metadata",
       {{"name", snapshot_name(train_job)}, {"ownerReferences", Json::array({owner_reference(train_job)})}}},
      {"data", {{"runtime", render::write_yaml(runtime)}}}};
  const HttpResponse response = client.send(
      {.method = "POST", .target = path_of("v1", names::kConfigMap, namespace_of(train_job)), .body = dump(snapshot)},
      stop);
  if (!response.ok() && response.status != 409) response.raise();
}

// It never removes a condition that it does not know, and counts a deadline from the "resumed" one.
std::optional<Json> conditions_for_hand_back(const reduce::Job& job) {
  // Without its ending it would run the job again, once the JobSet has expired.
  if (job.outcome) return std::optional<Json>(std::in_place, codec::to_tree(reduce::desired_status(job))["conditions"]);
  const Json object = tree_of(job.object);
  const Json& present = field(object, "status", "conditions");
  Json conditions = Json::array();
  for (const Json& item : present) {
    if (field(item, "type") != names::kStuckCondition) conditions.push_back(item);
  }
  const bool has_deadline = !field(object, "spec", "activeDeadlineSeconds").is_null();
  if (has_deadline && !job.suspended() && job.active_since() > job.created_at &&
      entry(conditions, "Suspended", "type").is_null()) {
    conditions.push_back(
        make_condition("Suspended", false, "Resumed", "TrainJob is resumed", whole_seconds(job.active_since())));
  }
  return differences(conditions, present).empty() ? std::nullopt : std::optional<Json>(std::in_place, conditions);
}

void write_conditions(Client& client, const Json& train_job, const Json& conditions, const std::stop_token& stop) {
  const Json present = client.call({.target = path_of(train_job)}, stop);
  Json patch = {
      {"metadata", {{"uid", uid_of(train_job)}, {"resourceVersion", field(present, "metadata", "resourceVersion")}}},
      {"status", {{"conditions", conditions}}}};
  for (const Json& item : field(present, "status", "conditions")) {
    const std::string& type = text(field(item, "type"));
    if (type != names::kStuckCondition && entry(conditions, type, "type").is_null())
      patch["status"]["conditions"].push_back(item);
  }
  client.call(
      {.method = "PATCH", .target = path_of(train_job) + "/status", .body = dump(patch), .content_type = kMergePatch},
      stop);
}

std::vector<std::string> fail_closed_webhooks(Client& client) {
  std::vector<std::string> found;
  for (const char* kind : {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}) {
    client.list({.target = path_of("admissionregistration.k8s.io/v1", kind)}, [&](Json& page) {
      for (const Json& configuration : page["items"]) {
        for (const Json& hook : field(configuration, "webhooks")) {
          const std::string& name = text(field(hook, "name"));
          if (!name.ends_with(names::kTrainerGroup) || field(hook, "failurePolicy") == "Ignore") continue;
          found.push_back(fmt::format("{} of {} {}", name, kind, name_of(configuration)));
        }
      }
    });
  }
  return found;
}

}  // namespace trainledger::kubernetes
