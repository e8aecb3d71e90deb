#include "services/local/mpi.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "services/json/objects.h"
#include "services/model/strings.h"
#include "services/reduce/attempts.h"

namespace trainledger::local {
namespace {

void erase_entry(Json& owner, const char* list, const char* name) {
  if (!owner.contains(list)) return;
  std::erase_if(owner[list].get_ref<Json::array_t&>(), [&](const Json& item) { return field(item, "name") == name; });
}

// The one that was given the keys, which it loses.
Json* take_main_container(Json& pod) {
  erase_entry(pod, "volumes", names::kMpiKeysVolume);
  erase_entry(pod, "volumes", names::kMpiHostfileVolume);
  pod.erase("dnsConfig");
  for (Json& container : pod["containers"]) {
    if (entry(field(container, "volumeMounts"), names::kMpiKeysVolume).is_null()) continue;
    erase_entry(container, "volumeMounts", names::kMpiKeysVolume);
    erase_entry(container, "volumeMounts", names::kMpiHostfileVolume);
    return &container;
  }
  return nullptr;
}

// Those of `from` come first, and yield to entries of the same name.
void inherit(Json& owner, const Json& from, const char* list, const char* key) {
  Json merged = Json::array();
  for (const Json& item : field(from, list)) {
    if (!item.contains(key) || entry(field(owner, list), text(item[key]), key).is_null()) merged.push_back(item);
  }
  for (const Json& item : field(owner, list)) merged.push_back(item);
  if (!merged.empty()) owner[list] = std::move(merged);
}

bool mounts_hostfile(const Json& job_set, const std::string& replicated, const std::string& container) {
  const Json& containers = field(pod_spec(entry(replicated_jobs(job_set), replicated)), "containers");
  return entry(field(entry(containers, container), "volumeMounts"), names::kMpiHostfileVolume).is_object();
}

int64_t slots_of(const reduce::Job& job) {
  static const RE2 kSlots(R"((\d+)\n)");
  int64_t total = 0;
  for (const Manifest& object : job.pin->objects) {
    if (object->kind != names::kConfigMap) continue;
    const std::string hostfile = text(field(tree_of(object), "data", "hostfile"));
    re2::StringPiece rest(hostfile);
    for (int64_t slots = 0; RE2::FindAndConsume(&rest, kSlots, &slots);) total += slots;
  }
  return std::max<int64_t>(total, 1);
}

}  // namespace

Json without_ssh(Json job_set) {
  const Json& found = entry(replicated_jobs(job_set), names::kMpiLauncher);
  if (entry(field(pod_spec(found), "volumes"), names::kMpiHostfileVolume).is_null()) return job_set;
  Json& all = job_set["spec"]["replicatedJobs"];
  Json& launcher = mutable_pod_template(*find_entry(all, names::kMpiLauncher))["spec"];
  Json* starter = take_main_container(launcher);
  for (Json& replicated : all) {
    Json& pod = mutable_pod_template(replicated)["spec"];
    Json* worker = &pod == &launcher ? nullptr : take_main_container(pod);
    if (worker == nullptr) continue;
    (*worker)["command"] = {"sleep", "infinity"};
    for (const char* key : {"args", "readinessProbe"}) worker->erase(key);
    if (starter == nullptr) continue;
    inherit(*starter, *worker, "env", "name");
    inherit(*starter, *worker, "envFrom", "name");
    inherit(*starter, *worker, "volumeMounts", "mountPath");
    inherit(launcher, pod, "volumes", "name");
  }
  return job_set;
}

StringMap prepare_mpi(const ContainerContext& context, StringMap& mounts) {
  const reduce::Job& job = context.job;
  const Pod& pod = context.record.pod;
  if (pod.replicated_job != names::kMpiLauncher ||
      !mounts_hostfile(tree_of(job.job_set), pod.replicated_job, text(field(context.container, "name"))))
    return {};
  const Path directory = context.machine.directory.pod(pod.uid) / "volumes" / names::kMpiHostfileVolume;
  const int64_t slots = slots_of(job);
  const bool is_open_mpi = !entry(field(context.container, "env"), "OMPI_MCA_orte_default_hostfile").is_null();
  system::make_private_directory(directory);
  system::write_private_file(directory / "hostfile",
                             fmt::format("localhost{}{}\n", is_open_mpi ? " slots=" : ":", slots));
  system::write_private_file(directory / "discover_hosts.sh", fmt::format("#!/bin/sh\necho localhost:{}\n", slots));
  permissions(directory / "discover_hosts.sh", std::filesystem::perms::owner_all);
  mounts[names::kMpiDirectory] = directory;

  // Two jobs would be bound to the same cores.
  StringMap variables = {{"OMPI_MCA_hwloc_base_binding_policy", "none"},
                         {"PRTE_MCA_hwloc_default_binding_policy", "none"},
                         {"PRTE_MCA_prte_default_hostfile", directory / "hostfile"},
                         {"OMPI_MCA_mpi_yield_when_idle", slots * 1000 > context.machine.cpu_millis ? "1" : "0"},
                         {"OMPI_MCA_btl_tcp_if_include", "lo"},
                         {"OMPI_MCA_oob_tcp_if_include", "lo"}};
  std::vector<std::string> devices;
  for (const reduce::PodRecord* peer : reduce::current_pods(job))
    devices.insert(devices.end(), peer->pod.devices.begin(), peer->pod.devices.end());
  if (!devices.empty()) variables["CUDA_VISIBLE_DEVICES"] = join(devices, ",");
  return variables;
}

}  // namespace trainledger::local
