#include "services/render/validate.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <set>

#include "services/json/utf8.h"
#include "services/kinds/manifests.h"
#include "services/model/patterns.h"
#include "services/model/recovery_options.h"
#include "services/model/strings.h"
#include "services/render/legacy.h"
#include "services/render/rules.h"
#include "services/render/schema.h"
#include "services/render/study_kinds.h"

namespace trainledger::render {
namespace {

struct AppliedKind {
  const char* name;
  std::vector<std::string> api_versions;
  bool namespaced;
};

std::vector<AppliedKind> applied_kinds() {
  std::vector<AppliedKind> kinds;
  for (const auto* kind : all_kinds()) {
    if (is_manageable_kind(kind->name)) kinds.push_back({kind->name, kind->api_versions(), true});
  }
  kinds.insert(kinds.end(), {{names::kRuntime, {names::kTrainerApi}, true},
                             {names::kClusterRuntime, {names::kTrainerApi}, false},
                             {names::kConfigMap, {"v1"}, true},
                             {names::kSecret, {"v1"}, true},
                             {names::kClaim, {"v1"}, true},
                             {"Namespace", {"v1"}, false}});
  return kinds;
}

const AppliedKind& kind_for(const Json& object) {
  static const std::vector<AppliedKind> kKinds = applied_kinds();
  if (!object.is_object()) throw Error(FieldErrors{{"document", "must be a map with apiVersion, kind and metadata"}});
  std::vector<std::string> known;
  for (const AppliedKind& kind : kKinds) {
    known.emplace_back(kind.name);
    if (kind_of(object) != kind.name) continue;
    if (std::ranges::count(kind.api_versions, text(field(object, "apiVersion"))) > 0) return kind;
    throw Error(
        FieldErrors{{"apiVersion", fmt::format("must be {} for a {}", join(kind.api_versions, " or "), kind.name)}});
  }
  const std::string problem =
      kind_of(object).empty() ? "is required" : fmt::format("\"{}\" is not supported", shorten(kind_of(object), 64));
  throw Error(FieldErrors{{"kind", problem + suggest(kind_of(object), known)}});
}

void validate_metadata(const Json& object, const AppliedKind& kind) {
  static const RE2 kSubdomain(R"([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)");
  static const RE2 kLabelKey(R"(([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)");
  static const RE2 kLabelValue(R"(([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?)");
  static const RE2 kDataKey(R"(\.?[\w-][\w.-]{0,251})");
  Rules rules;
  rules.require(!name_of(object).empty(), "metadata.name", "is required");
  rules.finish();
  rules.require(name_of(object).size() <= 253 && RE2::FullMatch(name_of(object), kSubdomain), "metadata.name",
                "must be lower-case letters, digits, hyphens and dots, starting and ending with a letter or digit");
  if (kind.namespaced) rules.dns_label(namespace_of(object), "metadata.namespace");
  for (const auto& [key, value] : string_map(field(object, "metadata", "labels"))) {
    rules.require(RE2::FullMatch(key, kLabelKey) && RE2::FullMatch(value, kLabelValue),
                  "metadata.labels." + shorten(key, 100),
                  "a label's name and value must be at most 63 letters, digits, hyphens, underscores and dots");
  }
  for (const char* part : {"data", "stringData", "binaryData"}) {
    for (const auto& item : field(object, part).items()) {
      rules.require(RE2::FullMatch(item.key(), kDataKey), fmt::format("{}.{}", part, shorten(item.key(), 100)),
                    "a key must be letters, digits, hyphens, underscores and dots");
    }
  }
  rules.finish();
}

void validate_replicated_job(const Json& replicated, const std::set<std::string>& earlier, const std::string& path,
                             Rules& rules) {
  const std::string pod_path = path + ".template.spec.template.spec";
  const Json& pod = pod_spec(replicated);
  rules.dns_label(text(field(replicated, "name")), path + ".name");
  rules.pod_limit(pod_count(replicated), path + ".replicas");
  for (const Json& dependency : field(replicated, "dependsOn")) {
    rules.require(earlier.contains(text(field(dependency, "name"))), path + ".dependsOn",
                  "may name only replicated jobs that come earlier in the list");
  }
  const std::string& role = role_of(replicated);
  if (role == names::kTrainerRole || role == "dataset-initializer" || role == "model-initializer") {
    const std::string container = role == names::kTrainerRole ? names::kTrainerContainer : role;
    rules.require(replicas_of(replicated) == 1, path + ".replicas", fmt::format("must be 1 for the {} job", role));
    rules.require(entry(field(pod, "containers"), container).is_object(), pod_path + ".containers",
                  fmt::format("the {} job needs a container named \"{}\"", role, container));
  }
  rules.containers(pod, pod_path);
}

void apply_runtime_defaults(Json& spec) {
  Json& job_set = spec["template"]["spec"];
  if (job_set.contains("failurePolicy")) job_set["failurePolicy"].emplace("restartStrategy", "Recreate");
  for (Json& replicated : job_set["replicatedJobs"]) {
    replicated.emplace("replicas", 1);
    replicated.emplace("groupName", "default");
  }
}

// The patches without their time stamps, which admission adds.
Json patches_of(const Json& job) {
  Json patches = Json::array();
  for (const Json& patch : field(job, "spec", "runtimePatches"))
    patches.push_back(pick(patch, {"manager", "trainingRuntimeSpec"}));
  return patches;
}

// What the patches say about the parts of a pod that JobSet lets nobody change.
Json fixed_parts_of_patches(const Json& job) {
  Json fixed = Json::object();
  for (const Json& patch : field(job, "spec", "runtimePatches")) {
    for (const Json& replicated : replicated_jobs(field(patch, "trainingRuntimeSpec", "template"))) {
      const Json parts =
          pick(pod_spec(replicated), {"containers", "initContainers", "volumes", "imagePullSecrets", "securityContext",
                                      "serviceAccountName", "terminationGracePeriodSeconds", "affinity"});
      if (!parts.empty()) fixed[text(field(patch, "manager"))][text(field(replicated, "name"))] = parts;
    }
  }
  return fixed;
}

void validate_train_job(const Json& job) {
  static const RE2 kUri("(?s)([A-Za-z][A-Za-z0-9+.-]*://.+)?");
  static const RE2 kManager(R"([a-z0-9]([-a-z0-9.]*[a-z0-9])?/[\w/.~%!$&'()*+,;=:-]+)");
  Rules rules;
  const Json& spec = field(job, "spec");
  rules.dns_label(name_of(job), "metadata.name", /*letter_first=*/true);
  rules.pod_limit(integer(field(spec, "trainer", "numNodes")), "spec.trainer.numNodes");
  for (const char* list : {"command", "args", "env"})
    rules.at_most(field(spec, "trainer", list), 128, fmt::format("spec.trainer.{}", list));
  rules.env(field(spec, "trainer", "env"), "spec.trainer.env");
  for (const auto& initializer : field(spec, "initializer").items()) {
    const std::string path = "spec.initializer." + initializer.key();
    rules.require(RE2::FullMatch(text(field(initializer.value(), "storageUri")), kUri), path + ".storageUri",
                  "must be a URI such as s3://bucket/path");
    rules.env(field(initializer.value(), "env"), path + ".env");
  }
  const Json& patches = field(spec, "runtimePatches");
  rules.at_most(patches, 16, "spec.runtimePatches");
  for (size_t i = 0; i < patches.size(); ++i) {
    rules.require(RE2::FullMatch(text(field(patches[i], "manager")), kManager),
                  fmt::format("spec.runtimePatches[{}].manager", i),
                  "must be a domain-prefixed path such as example.com/team");
  }
  rules.finish();
}

void validate_runtime(const Json& runtime) {
  Rules rules;
  const Json& spec = field(runtime, "spec");
  rules.require(pick(field(spec, "mlPolicy"), {"jax", "torch", "mpi", "xgboost", "flux"}).size() <= 1, "spec.mlPolicy",
                "may have only one of jax, torch, mpi, xgboost and flux");
  rules.pod_limit(integer(field(spec, "mlPolicy", "numNodes")), "spec.mlPolicy.numNodes");
  for (const Json& target : field(spec, "mlPolicy", "torch", "envInjection", "targets")) {
    rules.require(!holds(field(target, "containerNames"), names::kTrainerContainer),
                  "spec.mlPolicy.torch.envInjection.targets",
                  "must not name the container \"node\", which gets the variables anyway");
  }

  const Json& job_set = field(spec, "template");
  const Json& jobs = replicated_jobs(job_set);
  const bool in_order = field(job_set, "spec", "startupPolicy", "startupPolicyOrder") == "InOrder";
  rules.at_most(jobs, 100, "spec.template.spec.replicatedJobs");
  std::set<std::string> job_names;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const std::string path = fmt::format("spec.template.spec.replicatedJobs[{}]", i);
    validate_replicated_job(jobs[i], job_names, path, rules);
    rules.require(!in_order || !jobs[i].contains("dependsOn"), path + ".dependsOn",
                  "cannot be combined with startupPolicy InOrder");
    job_names.insert(text(field(jobs[i], "name")));
  }
  const auto check_targets = [&](const Json& policy, const char* path) {
    for (const Json& target : field(policy, "targetReplicatedJobs")) {
      rules.require(job_names.contains(text(target)), path,
                    fmt::format("there is no replicated job \"{}\"", shorten(text(target), 64)));
    }
  };
  check_targets(field(job_set, "spec", "successPolicy"), "spec.template.spec.successPolicy.targetReplicatedJobs");
  for (const Json& rule : field(job_set, "spec", "failurePolicy", "rules"))
    check_targets(rule, "spec.template.spec.failurePolicy.rules");
  if (const std::string& subdomain = text(field(job_set, "spec", "network", "subdomain")); !subdomain.empty()) {
    rules.dns_label(subdomain, "spec.template.spec.network.subdomain", /*letter_first=*/true);
  }
  rules.finish();
}

void validate_recovery_annotations(const Json& object) {
  Rules rules;
  for (const char* name : kRecoveryAnnotations) {
    const Json& value = field(object, "metadata", "annotations", name);
    const std::string fault = value.is_null() ? "" : fault_of_recovery_annotation(name, text(value));
    rules.require(fault.empty(), fmt::format("metadata.annotations.{}", name), fault);
  }
  rules.finish();
}

void validate_output_annotations(const Json& job) {
  const auto annotation = [&](const char* name) -> const std::string& {
    return text(field(job, "metadata", "annotations", name));
  };
  const auto path = [](const char* name) { return fmt::format("metadata.annotations.{}", name); };
  Rules rules;
  const std::string& output = annotation(names::kOutputAnnotation);
  rules.require(output.empty() || output == "first" || output == "all" || output == "none",
                path(names::kOutputAnnotation), "must be first, all or none");
  const auto patterns = metric_patterns_in(annotation(names::kPatternsAnnotation));
  rules.require(patterns.size() <= kMaxMetricPatterns, path(names::kPatternsAnnotation),
                fmt::format("may have {} patterns", kMaxMetricPatterns));
  for (size_t i = 0; i < std::min(patterns.size(), kMaxMetricPatterns); ++i) {
    const std::string fault = fault_of_metric_pattern(patterns[i]);
    rules.require(fault.empty(), path(names::kPatternsAnnotation), fault);
  }
  rules.finish();
}

}  // namespace

bool is_of_another_project(const Json& object) {
  const std::string& version = text(field(object, "apiVersion"));
  return !version.empty() && !kind_of(object).empty() && !contains(version, names::kKubeflowGroup) &&
         std::ranges::none_of(applied_kinds(),
                              [&](const AppliedKind& kind) { return lower(kind_of(object)) == lower(kind.name); });
}

Json admitted(Json object) {
  const std::string uid = uid_of(object);
  admit_object(object, "default");
  if (!uid.empty()) object["metadata"]["uid"] = uid;
  return object;
}

void admit_trial_job(Json& job) {
  if (is_training_kind(kind_of(job))) return admit_object(job, "default");
  if (const FieldErrors errors = check_schema(job, "BatchJob"); !errors.empty()) throw Error(errors);
  job.erase("status");
  validate_metadata(job, {names::kBatchJob, {names::kBatchApi}, true});
  validate_output_annotations(job);
  validate_recovery_annotations(job);
  Rules rules;
  const Json& pod = field(job, "spec", "template", "spec");
  rules.require(pod.contains("restartPolicy"), "spec.template.spec.restartPolicy", "is required: Never or OnFailure");
  rules.pod_limit(integer(field(job, "spec", "parallelism")), "spec.parallelism");
  rules.containers(pod, "spec.template.spec");
  rules.finish();
}

void admit_object(Json& object, const std::string& default_namespace) {
  const AppliedKind& kind = kind_for(object);
  if (kind_of(object) == names::kExperiment) mend_experiment(object);
  if (const FieldErrors errors = check_schema(object, kind.name); !errors.empty()) throw Error(errors);
  object.erase("status");
  Json& metadata = object["metadata"] = pick(object["metadata"], {"name", "namespace", "labels", "annotations"});
  if (metadata.contains("annotations")) metadata["annotations"].erase(names::kLastApplied);
  if (!kind.namespaced) {
    metadata.erase("namespace");
  } else if (namespace_of(object).empty()) {
    metadata["namespace"] = default_namespace;
  }
  validate_metadata(object, kind);
  if (is_training_kind(kind.name)) validate_output_annotations(object);
  validate_recovery_annotations(object);

  if (kind_of(object) == names::kTrainJob) {
    Json& spec = object["spec"];
    spec.emplace("suspend", false);
    spec.emplace("managedBy", names::kTrainJobController);
    spec["runtimeRef"].emplace("apiGroup", names::kTrainerGroup);
    spec["runtimeRef"].emplace("kind", names::kClusterRuntime);
    validate_train_job(object);
  } else if (is_legacy_kind(kind.name)) {
    admit_legacy_job(object);
  } else if (kind_of(object).ends_with(names::kRuntime)) {
    apply_runtime_defaults(object["spec"]);
    validate_runtime(object);
  } else if (is_study_kind(kind.name)) {
    admit_study(object);
  }
}

void validate_train_job_update(const Json& before, const Json& after, bool suspended_and_idle) {
  Rules rules;
  const auto fixed = [](const Json& job, const char* part) {
    Json value = field(job, "spec", part);
    if (value.is_object()) value.erase("numNodes");
    return value.empty() ? Json() : value;
  };
  if (const Json& nodes = field(after, "spec", "trainer", "numNodes");
      nodes != field(before, "spec", "trainer", "numNodes")) {
    rules.require(integer(nodes) > 0, "spec.trainer.numNodes", "must be at least 1; suspend the job to stop its pods");
    rules.pod_limit(integer(nodes), "spec.trainer.numNodes");
  }
  for (const char* part : {"runtimeRef", "trainer", "initializer", "activeDeadlineSeconds", "managedBy"}) {
    rules.require(differences(fixed(before, part), fixed(after, part)).empty(), fmt::format("spec.{}", part),
                  "cannot be changed; delete the job, which keeps its history, and apply it again");
  }
  if (patches_of(before) != patches_of(after)) {
    const bool was_suspended = is_suspended(before);
    rules.require(was_suspended || is_suspended(after), "spec.runtimePatches",
                  "can be changed only while the job is suspended");
    rules.require(!was_suspended || suspended_and_idle, "spec.runtimePatches",
                  "cannot be changed until the job's pods have stopped");
    rules.require(fixed_parts_of_patches(before) == fixed_parts_of_patches(after), "spec.runtimePatches",
                  "of an existing job, only metadata, nodeSelector, tolerations and schedulingGates can be changed");
  }
  rules.finish();
}

}  // namespace trainledger::render
