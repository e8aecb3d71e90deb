#include "services/local/container_setup.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <unistd.h>

#include <ranges>
#include "services/json/objects.h"
#include "services/json/quantity.h"
#include "services/json/utf8.h"
#include "services/local/collector.h"
#include "services/local/gpus.h"
#include "services/local/mpi.h"
#include "services/local/rewriter.h"
#include "services/model/arguments.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/reduce/attempts.h"

namespace trainledger::local {
namespace {

constexpr int64_t kDefaultGraceSeconds = 30;

// The submitter's environment, else the service's, without its credentials and without what belongs to some other job.
StringMap inherited_environment(const Machine& machine, const Json& launcher) {
  static const RE2 kWithheld(
      "(TRAINLEDGER_|KUBEFLOW_TRAINER_|PET_|JAX_COORDINATOR_|JAX_NUM_PROCESSES|JAX_PROCESS_ID|OLDPWD).*|PG[A-Z]+");
  StringMap variables = launcher.is_null() ? system::environment() : string_map(field(launcher, "environment"));
  std::erase_if(variables, [&](const auto& variable) {
    const auto& [name, value] = variable;
    const std::string& password = machine.store_password;
    const bool opens_store = (!machine.store_url.empty() && contains(value, machine.store_url)) ||
                             (!password.empty() && (value == password || contains(value, ":" + password + "@")));
    return opens_store || RE2::FullMatch(name, kWithheld);
  });
  variables.emplace("PYTHONUNBUFFERED", "1");
  variables.emplace("GLOO_SOCKET_IFNAME", "lo");
  return variables;
}

std::optional<std::string> referenced_value(const ContainerContext& context, const Json& source) {
  const bool secret = source.contains("secretKeyRef");
  const Json& reference = field(source, secret ? "secretKeyRef" : "configMapKeyRef");
  if (reference.is_null()) return context.downward_value(source);
  const char* kind = secret ? names::kSecret : names::kConfigMap;
  const bool optional = flag(field(reference, "optional"));
  const std::string& name = text(field(reference, "name"));
  const StringMap values = context.values_of(kind, name, optional);
  const auto found = values.find(text(field(reference, "key")));
  if (found != values.end()) return found->second;
  if (optional) return std::nullopt;
  throw Error(Code::kNotFound, fmt::format("{} \"{}\" has no key \"{}\"", kind, name, text(field(reference, "key"))));
}

// The variables that the container's spec defines, which are also those that $(NAME) can refer to.
StringMap declared_environment(const ContainerContext& context, const Rewriter& rewriter) {
  StringMap variables = {
      {"TRAINLEDGER_LAUNCH_DIR", text_or(field(context.launcher, "directory"), context.machine.launch_directory)},
      {names::kOutputVariable, context.machine.directory.results(context.job.uid)},
      {"JOB_COMPLETION_INDEX", std::to_string(context.job.index_in_job(context.record.pod))}};
  for (const Json& source : field(context.container, "envFrom")) {
    const bool secret = source.contains("secretRef");
    const Json& reference = field(source, secret ? "secretRef" : "configMapRef");
    for (const auto& [key, value] :
         context.values_of(secret ? names::kSecret : names::kConfigMap, text(field(reference, "name")),
                           flag(field(reference, "optional")))) {
      variables[text(field(source, "prefix")) + key] = secret ? value : rewriter.rewrite(value, key);
    }
  }
  for (const Json& variable : field(context.container, "env")) {
    const std::string& name = text(field(variable, "name"));
    const Json& source = field(variable, "valueFrom");
    if (source.is_null()) {
      const std::string value = expand_variables(text(field(variable, "value")), variables);
      // A checkpoint's path is as the job saw it here.
      variables[name] = name == names::kCheckpointVariable ? value : rewriter.rewrite(value, name);
    } else if (auto value = referenced_value(context, source)) {
      variables[name] = source.contains("secretKeyRef") ? *value : rewriter.rewrite(*value, name);
    }
  }
  if (variables.contains(names::kProgressUrlVariable)) {
    variables[names::kProgressUrlVariable] =
        context.machine.service_url + "/apis/" + progress_audience(context.job.ns(), context.job.name());
    variables[names::kProgressCaVariable] = context.machine.authority_file;
    if (context.machine.authority_file.empty()) variables.erase(names::kProgressCaVariable);
  }
  // Left alone, the coordinator listens on every interface.
  if (const auto coordinator = variables.find("JAX_COORDINATOR_ADDRESS"); coordinator != variables.end()) {
    variables.emplace("JAX_COORDINATOR_BIND_ADDRESS", coordinator->second);
  } else if (context.job.object.kind() == names::kJaxJob && variables.contains("COORDINATOR_PORT")) {
    variables.emplace("JAX_COORDINATOR_BIND_ADDRESS", "127.0.0.1:" + variables["COORDINATOR_PORT"]);
  }
  return variables;
}

StringMap pod_labels(const ContainerContext& context, const char* part) {
  const Pod& pod = context.record.pod;
  StringMap labels = string_map(field(context.pod_template, "metadata", part));
  labels[names::kJobSetNameLabel] = context.job.job_set.name();
  labels[names::kJobSetUidLabel] = pod.job_set;
  labels[names::kReplicatedJobLabel] = pod.replicated_job;
  labels[names::kJobIndexLabel] = std::to_string(pod.job_index);
  labels[names::kRestartLabel] = std::to_string(pod.restart);
  labels[names::kCompletionIndex] = std::to_string(context.job.index_in_job(pod));
  int64_t global_index = pod.job_index;
  for (const ReplicatedJob& replicated : context.job.job_set.spec->replicated_jobs) {
    if (replicated.name == pod.replicated_job) break;
    global_index += replicated.replicas;
  }
  labels[names::kGlobalIndexLabel] = std::to_string(global_index);
  return labels;
}

// A checkpoint that is saved under a relative path is found again after a restart or a resume.
Path directory_of_rank(const ContainerContext& context) {
  const Directory& directory = context.machine.directory;
  const auto rank_of = [&](const Pod& pod) {
    return fmt::format("{}-{}-{}", pod.replicated_job, pod.job_index, context.job.index_in_job(pod));
  };
  Path work = directory.work(context.job.uid, rank_of(context.record.pod));
  system::make_private_directory(work.parent_path());
  // Data directories that earlier releases wrote have one for each pod. The newest is taken over.
  const reduce::Pods pods = reduce::sorted_pods(context.job);
  for (const reduce::PodRecord* earlier : std::views::reverse(pods)) {
    const Path old = directory.pod(earlier->pod.uid) / "work";
    if (rank_of(earlier->pod) == work.filename() && !std::filesystem::exists(work) && std::filesystem::exists(old))
      std::filesystem::rename(old, work);
  }
  system::make_private_directory(work);
  return work;
}

Json code_of(const ContainerContext& context) {
  const reduce::Job& job = context.job;
  const std::string& digest = job.object.label(names::kCodeLabel);
  if (digest.empty() || !reduce::is_trainer_pod(job, context.record.pod) ||
      field(context.container, "name") == names::kCollectorContainer)
    return nullptr;
  return {{"digest", digest},
          {"url", context.machine.service_url + "/apis/" + progress_audience(job.ns(), job.name())},
          {"token", context.machine.directory.pod_token(job.ns(), job.name(), job.uid)},
          {"authority", context.machine.authority_file},
          {"folder", field(context.launcher, "directory")},
          {"leftOut", field(context.launcher, "leftOut")},
          {"isAlone", context.record.pod.containers.size() == 1},
          {"private", flag(field(context.launcher, "private"))}};
}

std::string resource_value(const ContainerContext& context, const Json& reference) {
  const std::string& path = text(field(reference, "resource"));
  const std::string name = path.substr(path.find('.') + 1);
  const Json& other = entry(field(context.pod_template, "spec", "containers"), text(field(reference, "containerName")));
  const Json& resources = field(other.is_null() ? context.container : other, "resources");
  const int64_t capacity = name == "cpu"      ? context.machine.cpu_millis
                           : name == "memory" ? context.machine.memory_bytes * 1000
                                              : 0;
  const int64_t amount = path.starts_with("requests.")
                             ? requested(resources, name)
                             : parse_quantity(field(resources, "limits", name)).value_or(capacity);
  const int64_t given_divisor = parse_quantity(field(reference, "divisor")).value_or(0);
  const int64_t divisor = given_divisor > 0 ? given_divisor : 1000;
  return std::to_string((amount + divisor - 1) / divisor);
}

}  // namespace

std::vector<std::string> Machine::gpus_for(const Json& launcher) const {
  const Json& visible = field(launcher, "environment", "CUDA_VISIBLE_DEVICES");
  return visible.is_string() ? devices_named(text(visible)) : gpus;
}

StringMap ContainerContext::values_of(const char* kind, const std::string& name, bool optional) const {
  const auto found = resources.find(object_key(kind, job.ns(), name));
  if (found != resources.end()) {
    if (kind_of(found->second) == names::kConfigMap) return decoded_values(found->second);
    if (auto values = machine.directory.secret(job.ns(), name)) return *values;
  }
  if (optional) return {};
  throw Error(Code::kNotFound, fmt::format("{} \"{}\" was not found; apply it, and the pod starts", kind, name));
}

std::string ContainerContext::downward_value(const Json& source) const {
  static const RE2 kLabel(R"(metadata\.(labels|annotations)(?:\['(.*)'\])?)");
  if (source.contains("resourceFieldRef")) return resource_value(*this, source["resourceFieldRef"]);
  const std::string& path = text(field(source, "fieldRef", "fieldPath"));
  if (std::string part, key; RE2::FullMatch(path, kLabel, &part, &key)) {
    StringMap labels = pod_labels(*this, part.c_str());
    if (!key.empty()) return labels[key];
    std::string lines;
    for (const auto& [name, value] : labels) lines += name + "=" + dump(value) + "\n";
    return lines;
  }
  if (path == "metadata.name") return record.pod.name;
  if (path == "metadata.namespace") return job.ns();
  if (path == "metadata.uid") return record.pod.uid;
  if (path == "spec.nodeName") return record.pod.node;
  if (path == "spec.serviceAccountName") return text_or(field(pod_template, "spec", "serviceAccountName"), "default");
  if (path.starts_with("status.podIP") || path.starts_with("status.hostIP")) return "127.0.0.1";
  throw Error(Code::kInvalid, path.empty() ? "a valueFrom of this kind is not supported here"
                                           : "the fieldPath \"" + path + "\" is not supported");
}

Json pod_template_of(const reduce::Job& job, const Pod& pod) {
  return field(job_spec(entry(replicated_jobs(without_ssh(tree_of(job.job_set))), pod.replicated_job)), "template");
}

Launch prepare_launch(const ContainerContext& context) {
  const Pod& pod = context.record.pod;
  const Json job_set = tree_of(context.job.job_set);
  StringMap mounts = prepare_volumes(context);
  StringMap for_mpi = prepare_mpi(context, mounts);
  const bool uses_mpi = !for_mpi.empty();
  const Rewriter rewriter(job_set, ports_for(context), mounts);
  Launch launch{
      .environment = declared_environment(context, rewriter),
      .grace = integer(field(context.pod_template, "spec", "terminationGracePeriodSeconds"), kDefaultGraceSeconds) *
               kSecond};
  for (const char* part : {"command", "args"}) {
    for (const Json& word : field(context.container, part)) {
      if (launch.command.empty()) launch.program = shorten(text(word), 200);
      launch.command.push_back(rewriter.rewrite(expand_variables(text(word), launch.environment),
                                                launch.command.empty() ? "" : launch.command.back()));
    }
  }

  launch.working_directory =
      rewriter.rewrite(expand_variables(text(field(context.container, "workingDir")), launch.environment));
  launch.limits = field(context.launcher, "limits");
  launch.code = code_of(context);
  const bool has_own_directory = !launch.code.is_null() || !std::filesystem::is_directory(launch.working_directory);
  system::make_private_directory(context.machine.directory.results(context.job.uid));
  launch.shared_directories.push_back(context.machine.directory.results(context.job.uid));
  if (has_own_directory) launch.working_directory = directory_of_rank(context);
  (has_own_directory ? launch.own_directories : launch.shared_directories).push_back(launch.working_directory);
  for (const auto& [mount_path, target] : mounts)
    (target.starts_with(context.machine.directory.pod(pod.uid).string()) ? launch.own_directories
                                                                         : launch.shared_directories)
        .push_back(target);
  StringMap& environment = launch.environment;
  environment["PWD"] = launch.working_directory = std::filesystem::absolute(launch.working_directory);
  environment.emplace("HOSTNAME",
                      pod_hostname(job_set, pod.replicated_job, pod.job_index, context.job.index_in_job(pod)));
  environment.merge(for_mpi);
  if (!pod.devices.empty()) environment.emplace("CUDA_VISIBLE_DEVICES", join(pod.devices, ","));
  environment.merge(inherited_environment(context.machine, context.launcher));
  launch.marks_ranks = environment.contains("PET_NPROC_PER_NODE") ? environment["PET_NPROC_PER_NODE"] != "1" : false;
  const std::string command = join(launch.command, " ");
  launch.marks_ranks = launch.marks_ranks || contains(command, "--nproc");
  const bool uses_torch = environment.contains("PET_NNODES") || environment.contains("MASTER_PORT") ||
                          contains(command, "torchrun") || contains(command, "torch.distributed");
  if (uses_torch) environment.emplace("PET_LOCAL_ADDR", "127.0.0.1");
  launch.needs_loopback = uses_torch || uses_mpi || environment.contains("TF_CONFIG") ||
                          environment.contains("DMLC_TRACKER_URI") || environment.contains("PADDLE_MASTER");
  launch.uses_jax = environment.contains("JAX_COORDINATOR_BIND_ADDRESS");
  // JAX and gRPC send even loopback traffic through a proxy.
  const std::string exempt = environment[environment.contains("no_proxy") ? "no_proxy" : "NO_PROXY"];
  environment["no_proxy"] = environment["NO_PROXY"] =
      exempt == "*" ? exempt : "127.0.0.1,localhost" + (exempt.empty() ? "" : "," + exempt);
  connect_collector(context, rewriter, launch);
  return launch;
}

}  // namespace trainledger::local
