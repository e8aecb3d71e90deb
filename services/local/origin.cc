#include "services/local/origin.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <array>

#include "services/codec/observations.h"
#include "services/local/supervisor.h"
#include "services/model/strings.h"
#include "services/system/crypto.h"

namespace trainledger::local {
namespace {

std::string this_machine() {
  std::string identity(trim(system::read_file("/etc/machine-id").value_or("")));
  if (std::array<char, 256> host{}; identity.empty() && ::gethostname(host.data(), host.size() - 1) == 0)
    identity = host.data();
  return "machine " + system::hmac_hex(identity, "trainledger").substr(0, 16);
}

// The directories of earlier releases have no mark, but the runs of the store's pods.
bool has_run_pods_of(const storage::Store& store, const Path& data_directory) {
  std::error_code missing;
  return std::ranges::any_of(
      std::filesystem::directory_iterator(data_directory / "pods", missing), [&](const auto& pod) {
        return std::filesystem::exists(pod.path() / "runs") && store.route(pod.path().filename());
      });
}

// Whether the job's pods still run here or have ended well, so that going on repeats nothing.
bool is_accounted_for(const reduce::Job& job, const Directory& directory, Millis now) {
  return job.has_live_pod() && std::ranges::all_of(job.pods, [&](const auto& item) {
           if (!item.second.live()) return true;
           std::error_code missing;
           const std::filesystem::directory_iterator runs(directory.pod(item.first) / "runs", missing);
           return !missing && std::ranges::all_of(runs, [&](const auto& run) {
             return inspect_run(run.path(), now).exit.value_or(Exit{}).code == 0;
           });
         });
}

}  // namespace

std::string origin_for(const storage::Store& store, const Path& data_directory) {
  const std::string owner = engine::origin_of(store);
  const bool came_with_it = owner.starts_with("machine ") && (system::read_file(data_directory / "origin") == owner ||
                                                              has_run_pods_of(store, data_directory));
  return came_with_it ? owner : this_machine();
}

void mark_origin(const Path& data_directory, const std::string& origin) {
  if (origin.starts_with("machine ") && system::read_file(data_directory / "origin") != origin)
    system::write_private_file(data_directory / "origin", origin);
}

void hold_copied_jobs(engine::Engine& engine, const Directory& directory) {
  if (engine.store().cursors()[storage::kCopiedCursor].empty()) return;
  engine::Inputs inputs;
  for (const auto& [uid, job] : engine.jobs()) {
    if (job.outcome || job.deleted_at != 0 || job.suspended() || is_accounted_for(job, directory, engine.now()))
      continue;
    spdlog::warn("job {}/{} is suspended, since it may have gone on after this copy of the store was made", job.ns(),
                 job.name());
    Json object = tree_of(job.object);
    object[run_policy_path(kind_of(object)) / "suspend"] = true;
    Observation seen = observation_of(object).value();
    seen.actor = "restore";
    inputs.emplace_back(std::move(seen));
    for (const auto& [pod_uid, record] : job.pods) {
      if (!record.live()) continue;
      Pod pod = record.pod;
      pod.deleting_at = engine.now();
      inputs.emplace_back(observation_of(pod, job.ns(), /*deleted=*/pod.node.empty()));
    }
  }
  for (engine::Input& input : inputs) engine.submit(std::move(input));
  engine.submit(engine::Cursor{storage::kCopiedCursor, ""});
}

}  // namespace trainledger::local
