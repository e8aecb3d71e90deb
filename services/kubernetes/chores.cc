#include "services/kubernetes/chores.h"

#include <spdlog/spdlog.h>

#include "services/json/objects.h"
#include "services/model/error.h"
#include "services/projections/jobs.h"
#include "services/system/crypto.h"

namespace trainledger::kubernetes {
namespace {

constexpr size_t kDeletionsPerRound = 50;  // Then the Leases are due to be looked at again.
constexpr size_t kReleasesPerRound = 200;
constexpr std::string_view kValidationPath = "/admission/validate";
constexpr const char* kRuntimeFinalizer = "trainer.kubeflow.org/resource-in-use";

}  // namespace

bool for_one_job(const std::string& ns, const std::string& name, const std::function<void()>& write) {
  try {
    write();
    return true;
  } catch (const Error& error) {
    if (error.code() == Code::kUnavailable) throw;
    spdlog::warn("job {}/{}: {}", ns, name, error.what());
    return false;
  }
}

bool Expiry::delete_jobs(Client& client, const storage::Store& store, const Settings& settings, Millis finished_before,
                         const std::stop_token& stop) {
  size_t deleted = 0;
  for (const Phase phase : {Phase::kSucceeded, Phase::kFailed}) {
    storage::JobQuery query{.kind = names::kTrainJob, .phase = phase, .deleted = false, .until = finished_before};
    for (auto rows = store.jobs(query); !rows.empty(); rows = store.jobs(query)) {
      for (const auto& row : rows) {
        // A study's clients need its trials' jobs, which go with the study.
        if (row.live || !settings.covers(row.ns) || row.labels.contains(names::kStudyLabel) ||
            asked_.contains(row.stream) || projections::job_without_pods_in(row).finished_at > finished_before)
          continue;
        if (++deleted > kDeletionsPerRound) return true;
        const HttpResponse response =
            client.send(deletion_of(path_of(names::kTrainerApi, row.kind, row.ns, row.name), row.stream), stop);
        if (!response.ok() && response.status != 404 && response.status != 409)
          for_one_job(row.ns, row.name, [&] { response.raise(); });
        asked_.insert(row.stream);
        if (response.ok()) accepted_.insert(row.stream);
      }
      query.after = {rows.back().created_at, rows.back().first_position};
    }
  }
  // The next pass asks again for those that were refused.
  std::erase_if(accepted_,
                [&](const std::string& uid) { return store.route(uid).value_or(storage::Route{.gone = true}).gone; });
  asked_ = accepted_;
  return false;
}

namespace {

// Lets the API server reach our hooks, and prove that it is the one that asks.
void publish_hooks(Client& client, const std::string& configuration_name, const std::string& authority,
                   const std::string& secret, const std::stop_token& stop) {
  for (const char* kind : {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}) {
    const std::string path = path_of("admissionregistration.k8s.io/v1", kind, "", configuration_name);
    const Json configuration = client.find(path, stop);
    Json hooks = field(configuration, "webhooks");
    for (Json& hook : hooks) {
      Json& reach = hook["clientConfig"];
      reach["caBundle"] = system::base64_encode(authority);
      const Json::json_pointer address(reach.contains("url") ? "/url" : "/service/path");
      const std::string given = reach.value(address, "");
      if (const size_t start = given.find(kValidationPath); start != std::string::npos)
        reach[address] = fmt::format("{}{}/{}", given.substr(0, start), kValidationPath, secret);
    }
    if (hooks == field(configuration, "webhooks")) continue;
    const Json patch = {{"metadata", pick(configuration["metadata"], {"resourceVersion"})}, {"webhooks", hooks}};
    client.call({.method = "PATCH", .target = path, .body = dump(patch), .content_type = kMergePatch}, stop);
  }
}

void remove_finalizer(Client& client, const std::string& path, const Json& object, const char* name,
                      const std::stop_token& stop) {
  if (!holds(field(object, "metadata", "finalizers"), name)) return;
  Json patch = {{"metadata", pick(object["metadata"], {"resourceVersion"})}};
  patch["metadata"]["finalizers"] = Json::array();
  for (const Json& finalizer : object["metadata"]["finalizers"]) {
    if (finalizer != name) patch["metadata"]["finalizers"].push_back(finalizer);
  }
  client.call({.method = "PATCH", .target = path, .body = dump(patch), .content_type = kMergePatch}, stop);
}

// Trainer 2.1 and 2.2 hold a runtime that jobs use with a finalizer. Ours keep their own copy of it.
void release_runtime(Client& client, const std::string& path, const std::stop_token& stop) {
  if (const Json runtime = client.find(path, stop); is_terminating(runtime))
    remove_finalizer(client, path, runtime, kRuntimeFinalizer, stop);
}

// Only Katib would remove them. True if none is left; there may be thousands, so each call takes a few.
bool release_from_katib(Client& client, const Settings& settings, const std::stop_token& stop) {
  size_t tried = 0;
  for (const std::string& ns : settings.namespaces.empty() ? decltype(settings.namespaces){""} : settings.namespaces) {
    for (const auto& held : {std::pair(names::kExperiment, "update-prometheus-metrics"),
                             std::pair(names::kTrial, "clean-metrics-in-db")}) {
      const auto release = [&](const Json& page) {
        for (const Json& object : field(page, "items")) {
          if (!holds(field(object, "metadata", "finalizers"), held.second) || ++tried > kReleasesPerRound) continue;
          const std::string path = path_of(names::kKatibApi, held.first, namespace_of(object), name_of(object));
          for_one_job(namespace_of(object), name_of(object),
                      [&] { remove_finalizer(client, path, object, held.second, stop); });
        }
      };
      client.list({.target = path_of(names::kKatibApi, held.first, ns)}, release, stop);
    }
  }
  return tried == 0;
}

}  // namespace

void Chores::run(engine::Loop& loop, bool manages_train_jobs, const std::stop_token& stop) {
  constexpr Millis kInterval = 15 * kSecond;
  const Millis now = engine::wall_time();
  const bool due = now >= due_at_;
  if (due) due_at_ = now + std::min(kInterval, ttl_.value_or(kInterval));
  const std::string authority = due && hooks_.authority ? hooks_.authority() : "";
  Settings settings;
  std::vector<std::string> leaving_runtimes;
  loop.call([&](engine::Engine& engine) {
    settings = engine.settings();
    if (!authority.empty() && std::exchange(settings.progress_ca, authority) != authority)
      engine.change_settings(settings);
    if (std::exchange(runtimes_released_, engine.resources_revision()) == engine.resources_revision() && !due) return;
    for (const auto& [key, runtime] : engine.runtimes()) {
      if (manages_train_jobs && is_terminating(runtime)) leaving_runtimes.push_back(path_of(runtime));
    }
  });
  if (!authority.empty() && !hooks_.configuration.empty())
    publish_hooks(client_, hooks_.configuration, authority, hooks_.secret(), stop);
  if (manages_train_jobs && ttl_ && (due || more_have_expired_))
    more_have_expired_ = expiry_.delete_jobs(client_, store_, settings, now - *ttl_, stop);
  for (const auto& path : leaving_runtimes) release_runtime(client_, path, stop);
  // The first call comes as soon as Experiments are ours.
  if (!settings.manages(names::kExperiment)) {
    katib_released_.reset();
  } else if (!katib_released_ || (due && !*katib_released_)) {
    katib_released_ = false;
    katib_released_ = release_from_katib(client_, settings, stop);
  }
}

}  // namespace trainledger::kubernetes
