#include <fmt/core.h>
#include <algorithm>
#include "services/kinds/legacy.h"

// The training operator's MPIJob (v1) and the MPI operator's (v2beta1). The launcher reaches its workers by SSH.
namespace trainledger {
namespace {

constexpr const char* kRootsKeys = "/root/.ssh";
constexpr int64_t kLauncherBackoffLimit = 6;

// A CRD that serves both versions gives this default to v2beta1 alone, which so shows through v1.
bool is_v2(const Json& job) {
  return field(job, "apiVersion") == names::kMpiOperatorApi || field(job, "spec").contains("mpiImplementation");
}

bool is_launcher(const legacy::Replicas& replicas) { return replicas.type == std::string_view(names::kMpiLauncher); }
bool launcher_trains(const Json& job) { return flag(field(job, "spec", "runLauncherAsWorker")); }
int64_t slots_per_worker(const Json& job) { return integer(field(job, "spec", "slotsPerWorker"), 1); }

void default_mpi_replicas(const Json& job, legacy::Replicas& replicas) {
  const Json& given = field(job, "spec", "mpiReplicaSpecs", replicas.key);
  if (!is_launcher(replicas) && !given.contains("replicas")) replicas.count = 0;
  if (is_launcher(replicas) && is_v2(job))
    replicas.restart_policy = text_or(field(given, "restartPolicy"), "OnFailure");
  // The MPI operator's launcher is a batch Job, which replaces a pod that is never restarted.
  if (is_launcher(replicas) && is_v2(job) && replicas.restart_policy == "Never" &&
      field(run_policy(job), "backoffLimit") != 0)
    replicas.restart_policy = "Replace";
  const std::string& main = text(field(job, "spec", "mainContainer"));
  if (!is_launcher(replicas) && entry(field(given, "template", "spec", "containers"), main).is_object())
    replicas.main_container = main;
}

void default_mpi_policy(const Json& job, RunPolicy& policy) {
  policy.clean_pod_policy = or_else(policy.clean_pod_policy, text(field(job, "spec", "cleanPodPolicy")));
  if (policy.backoff_limit < 0 && is_v2(job)) policy.backoff_limit = kLauncherBackoffLimit;
}

void add_mpi_environment(const Json& job, const legacy::Place& place, Json& env) {
  const auto add = [&](const char* name, const std::string& value) { legacy::add_variable(env, name, value); };
  add("K_MPI_JOB_ROLE", place.replicas.type);
  if (!is_launcher(place.replicas)) return;
  const std::string hostfile = fmt::format("{}/hostfile", names::kMpiDirectory);
  const std::string slots = std::to_string(slots_per_worker(job));
  // An image may have no settings for SSH, and a pod's host key is never known beforehand.
  const std::string options = "-o ConnectionAttempts=10 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
  const std::string implementation = text_or(field(job, "spec", "mpiImplementation"), "OpenMPI");
  if (implementation == "OpenMPI") {
    add("OMPI_MCA_orte_default_hostfile", hostfile);
    add("PRTE_MCA_prte_default_hostfile", hostfile);  // Its name from version 5 on.
    add("OMPI_MCA_orte_keep_fqdn_hostnames", "true");
    add("OMPI_MCA_orte_set_default_slots", slots);
    add("OMPI_MCA_plm_rsh_args", options);
  } else if (implementation == "Intel") {
    add("I_MPI_HYDRA_HOST_FILE", hostfile);
    add("I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", options);
    add("I_MPI_PERHOST", slots);
  } else {
    add("HYDRA_HOST_FILE", hostfile);
    add("HYDRA_LAUNCH_EXTRA_ARGS", options);
  }
  if (launcher_trains(job)) return;
  // Else NVIDIA's runtime shows it every GPU of its node.
  for (const char* name : {"NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES"}) add(name, "");
}

Json host_files(const Json& job, const legacy::HostOf& host_of) {
  const bool is_open_mpi = text_or(field(job, "spec", "mpiImplementation"), "OpenMPI") == "OpenMPI";
  const std::string slots = std::to_string(slots_per_worker(job));
  std::string hostfile, discovery = "#!/bin/sh\n";
  for (const legacy::Replicas& replicas : legacy::replicas_of(job)) {
    if (is_launcher(replicas) && !launcher_trains(job)) continue;
    for (int64_t index = 0; index < replicas.count; ++index) {
      const std::string host = host_of(replicas.type, index);
      hostfile += fmt::format("{}{}{}\n", host, is_open_mpi ? " slots=" : ":", slots);
      discovery += fmt::format("echo {}{}\n", host, is_v2(job) ? "" : ":" + slots);
    }
  }
  return {{"hostfile", hostfile}, {"discover_hosts.sh", discovery}};
}

void mount(Json& pod, Json& container, Json volume, const std::string& path) {
  container["volumeMounts"].push_back({{"name", volume["name"]}, {"mountPath", path}});
  pod["spec"]["volumes"].push_back(std::move(volume));
}

bool has_command(const Json& container) {
  return !field(container, "command").empty() || !field(container, "args").empty();
}

// The job's key is also the host's, in a copy that sshd finds private enough.
Json ssh_server(const std::string& keys_path) {
  return {
      "sh", "-c",
      R"(mkdir -p /run/sshd; key=`mktemp` && cat "$0" >"$key" && set -- -h "$key"; exec /usr/sbin/sshd -De -o StrictModes=no "$@")",
      keys_path + "/id_rsa"};
}

void complete_mpi_objects(const Json& job, const legacy::Objects& objects) {
  const auto add = [&](const char* kind, const std::string& name, Json object) {
    object.update(
        {{"apiVersion", "v1"}, {"kind", kind}, {"metadata", {{"name", name}, {"namespace", namespace_of(job)}}}});
    objects.companions.push_back(std::move(object));
  };
  const std::string hosts = name_of(job) + "-mpi-hostfile" + objects.size_suffix;
  const std::string keys = name_of(job) + "-mpi-ssh-auth";
  add(names::kConfigMap, hosts, {{"data", host_files(job, objects.host_of)}});
  add(names::kSecret, keys, {{"type", "kubernetes.io/ssh-auth"}, {"immutable", true}});

  const std::string keys_path = text_or(field(job, "spec", "sshAuthMountPath"), kRootsKeys);
  Json secret = {{"secretName", keys}};
  for (const auto& [key, path] : {std::pair("ssh-privatekey", "id_rsa"), std::pair("ssh-publickey", "id_rsa.pub"),
                                  std::pair("ssh-publickey", "authorized_keys")})
    secret["items"].push_back({{"key", key}, {"path", path}});
  if (keys_path == kRootsKeys) secret["defaultMode"] = 0600;  // Another user could not read root's files.

  Json& all = objects.job_set["spec"]["replicatedJobs"];
  for (const legacy::Replicas& replicas : legacy::replicas_of(job)) {
    Json& pod = mutable_pod_template(*find_entry(all, replicas.type));
    Json& main = *find_entry(pod["spec"]["containers"], replicas.main_container);
    if (is_v2(job)) pod["metadata"]["labels"][names::kJobRoleLabel] = replicas.type;
    if (flag(field(pod, "spec", "hostNetwork"))) pod["spec"]["dnsPolicy"] = "ClusterFirstWithHostNet";
    // Intel's MPI and MPICH call back by a pod's short name.
    pod["spec"]["dnsConfig"]["searches"].push_back(
        fmt::format("{}.{}.svc.cluster.local", name_of(job), namespace_of(job)));
    mount(pod, main, {{"name", names::kMpiKeysVolume}, {"secret", secret}}, keys_path);
    if (is_launcher(replicas)) {
      mount(pod, main, {{"name", names::kMpiHostfileVolume}, {"configMap", {{"name", hosts}, {"defaultMode", 0555}}}},
            names::kMpiDirectory);
    } else if (!has_command(main)) {
      main["command"] = ssh_server(keys_path);
    }
  }
  // A gang is placed only once all its pods exist.
  const bool waits = !is_v2(job) || field(job, "spec", "launcherCreationPolicy") == "WaitForWorkersReady";
  if (!waits || objects.is_gang || all.size() < 2) return;
  all.front()["dependsOn"] = Json::array({Json{{"name", "worker"}, {"status", "Ready"}}});
  std::swap(all.front(), all.back());
}

FieldErrors find_mpi_faults(const Json& job) {
  FieldErrors faults;
  if (legacy::total_replicas(job) < 2 && !is_v2(job))
    faults.push_back({"spec.mpiReplicaSpecs.Worker.replicas", "must be at least 1"});
  for (const legacy::Replicas& replicas : legacy::replicas_of(job)) {
    const Json& mounts =
        field(entry(field(*replicas.pod_template, "spec", "containers"), replicas.main_container), "volumeMounts");
    for (const std::string& path : {text_or(field(job, "spec", "sshAuthMountPath"), kRootsKeys),
                                    std::string(is_launcher(replicas) ? names::kMpiDirectory : "")}) {
      if (!entry(mounts, path, "mountPath").is_null())
        faults.push_back({fmt::format("spec.mpiReplicaSpecs.{}.template", replicas.key),
                          fmt::format("must not mount {}, where the job's keys or hosts go", path)});
    }
  }
  return faults;
}

std::vector<std::string> find_mpi_warnings(const Json& job) {
  const legacy::Replicas workers = legacy::replicas_of(job).back();
  const Json& main = entry(field(*workers.pod_template, "spec", "containers"), workers.main_container);
  if (is_v2(job) || is_launcher(workers) || !has_command(main)) return {};
  return {
      "on a cluster the launcher reaches its Workers by SSH, so their command must start sshd; without a command, they "
      "do"};
}

constexpr std::array kMpiRoles = {legacy::Role{"Launcher", names::kMpiLauncher, true},
                                  legacy::Role{"Worker", "worker"}};

constexpr legacy::Framework kMpi{.replica_map = "mpiReplicaSpecs",
                                 .roles = kMpiRoles,
                                 .restart_policy = "Never",
                                 .ml_policy = "mpi",
                                 .add_environment = add_mpi_environment,
                                 .find_faults = find_mpi_faults,
                                 .find_warnings = find_mpi_warnings,
                                 .is_resizable = [](const Json&) { return true; },
                                 .default_replicas = default_mpi_replicas,
                                 .default_policy = default_mpi_policy,
                                 .complete = complete_mpi_objects};

}  // namespace

extern const Kind kMpiJobKind{.name = names::kMpiJob,
                              .api_version = names::kLegacyApi,
                              .family = Family::kLegacyJob,
                              .framework = &kMpi,
                              .other_api_version = names::kMpiOperatorApi};

}  // namespace trainledger
