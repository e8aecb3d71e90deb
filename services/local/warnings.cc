#include "services/local/warnings.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "services/json/objects.h"
#include "services/json/quantity.h"
#include "services/local/collector.h"
#include "services/local/mpi.h"
#include "services/model/strings.h"

namespace trainledger::local {
namespace {

struct Findings {
  std::set<std::string> ignored;
  std::set<std::string> sentences;

  // Listing what is honoured means that a field added to Kubernetes later is named too.
  void ignore_all_but(const Json& object, std::initializer_list<std::string_view> honoured) {
    for (const auto& item : object.items()) {
      if (!item.value().empty() && std::ranges::find(honoured, item.key()) == honoured.end())
        ignored.insert(item.key());
    }
  }
};

void check_container(const Json& container, const Json& pod, Findings& found) {
  const std::string& name = text(field(container, "name"));
  if (name == names::kCollectorContainer) return;
  found.ignore_all_but(container, {"name", "image", "imagePullPolicy", "command", "args", "env", "envFrom",
                                   "workingDir", "ports", "resources", "volumeMounts", "restartPolicy"});
  if (field(container, "command").empty() && field(container, "args").empty()) {
    found.sentences.insert(
        fmt::format("container {} has no command and will fail, because its image is not pulled", name));
  }
  const Gpus gpus = requested_gpus(field(container, "resources"));
  if (gpus.count > 0) found.sentences.insert(kNoGpus);
  for (const char* side : {"requests", "limits"}) {
    for (const auto& resource : field(container, "resources", side).items()) {
      if (resource.key() != "cpu" && resource.key() != gpus.resource)
        found.ignored.insert(fmt::format("resources.{}.{}", side, resource.key()));
    }
  }
  if (!field(container, "resources", "limits", "cpu").is_null())
    found.sentences.insert("a CPU limit is not enforced; it only counts towards the budget where there is no request");
  const std::string& directory = text(field(container, "workingDir"));
  std::error_code unreadable;
  bool has_directory =
      directory.empty() || contains(directory, "$(") || std::filesystem::is_directory(directory, unreadable);
  for (const Json& mount : field(container, "volumeMounts")) {
    const std::string& volume = text(field(mount, "name"));
    const std::string& path = text(field(mount, "mountPath"));
    has_directory = has_directory || directory.starts_with(path);
    if (volume.starts_with(names::kProgressVolume) || path == "/dev/shm" ||
        field(entry(field(pod, "volumes"), volume), "hostPath", "path") == path)
      continue;
    found.ignore_all_but(mount, {"name", "mountPath", "subPath"});
    found.sentences.insert(
        fmt::format("volume {} is not mounted: {} is replaced by a directory in env, command, args and workingDir, but "
                    "not inside your program",
                    volume, path));
  }
  if (!has_directory)
    found.sentences.insert(fmt::format(
        "workingDir {} does not exist here, so container {} runs in its rank's own directory", directory, name));
}

}  // namespace

std::vector<std::string> unhonoured(const Json& job_set) {
  const Json as_run = without_ssh(job_set);
  Findings found;
  const Json& spec = field(as_run, "spec");
  found.ignore_all_but(spec, {"replicatedJobs", "network", "successPolicy", "failurePolicy", "startupPolicy", "suspend",
                              "ttlSecondsAfterFinished"});
  bool restarts_less = field(spec, "failurePolicy", "restartStrategy") == "InPlaceRestart";
  for (const Json& rule : field(spec, "failurePolicy", "rules")) {
    restarts_less = restarts_less || (text(field(rule, "action")).starts_with("Restart") &&
                                      !contains(text(field(rule, "action")), "JobSet"));
  }
  if (restarts_less) found.sentences.insert("a restart always recreates all pods of the JobSet");

  for (const Json& replicated : replicated_jobs(as_run)) {
    const Json& pod = pod_spec(replicated);
    found.ignore_all_but(job_spec(replicated), {"template", "parallelism", "completions", "completionMode",
                                                "backoffLimit", "activeDeadlineSeconds", "podFailurePolicy"});
    for (const Json& rule : field(job_spec(replicated), "podFailurePolicy", "rules"))
      found.ignore_all_but(rule, {"action", "onExitCodes"});
    Json own = pod;
    for (const char* key : {"hostAliases", "shareProcessNamespace"}) {
      if (takes_katib_reports(pod)) own.erase(key);
    }
    found.ignore_all_but(own,
                         {"containers", "initContainers", "volumes", "restartPolicy", "terminationGracePeriodSeconds"});
    for (const Json& volume : field(pod, "volumes")) {
      found.ignore_all_but(volume, {"name", "emptyDir", "hostPath", "persistentVolumeClaim", "configMap", "secret",
                                    "projected", "downwardAPI"});
    }
    for (const char* list : {"initContainers", "containers"}) {
      for (const Json& container : field(pod, list)) check_container(container, pod, found);
    }
  }
  std::vector<std::string> warnings(found.sentences.begin(), found.sentences.end());
  if (!found.ignored.empty())
    warnings.push_back("these have no effect on this machine: " +
                       join({found.ignored.begin(), found.ignored.end()}, ", "));
  return warnings;
}

}  // namespace trainledger::local
