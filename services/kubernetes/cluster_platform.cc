#include "services/kubernetes/cluster_platform.h"

#include <fmt/core.h>

#include "services/codec/codec.h"
#include "services/codec/observations.h"
#include "services/kubernetes/admission.h"
#include "services/kubernetes/kept_output.h"
#include "services/kubernetes/templates.h"
#include "services/model/strings.h"
#include "services/render/manifest.h"
#include "services/render/render.h"
#include "services/system/crypto.h"

namespace trainledger::kubernetes {
namespace {

constexpr Millis kDeletionWait = 3 * kSecond;
constexpr Millis kWorkloadWait = 2 * kSecond;
constexpr Millis kWorkloadPoll = 250;

// What a caller must be allowed, by the kind of job or study; an empty kind stands for all.
std::map<std::string, AccessAction> actions_for(engine::Permission permission) {
  using enum engine::Permission;
  if (permission == kReadOutput) return {{"", {"get", "", "pods", "log"}}};
  const char* verb = permission == kReadJob || permission == kReadStudy ? "get" : "list";
  const bool of_studies = permission == kReadStudy || permission == kListStudies;
  std::map<std::string, AccessAction> actions;
  for (const Kind* kind : all_kinds()) {
    const Kind& asked = kind->read_as != nullptr ? *kind->read_as : *kind;
    if (is_study_kind(kind->name) == of_studies) actions[kind->name] = {verb, asked.group(), asked.plural()};
  }
  return actions;
}

Json suspension_patch(const std::string& kind, bool suspended) {
  Json patch;
  patch[run_policy_path(kind) / "suspend"] = suspended;
  return patch;
}

std::string path_for(Client& client, const engine::ObjectRef& ref) {
  return path_of(served_version(client, ref.kind), ref.kind, ref.ns, ref.name);
}

}  // namespace

engine::Caller ClusterPlatform::authenticate(const std::string& token) {
  Json user = access_.user_of(token);
  if (user.is_null())
    throw Error(Code::kUnauthorized,
                "a valid Kubernetes bearer token is required; the CLI takes it from --token or the kubeconfig");
  return {text_or(field(user, "username"), "unknown"), token, std::move(user)};
}

storage::Scope ClusterPlatform::scope(const engine::Caller& caller, engine::Permission permission,
                                      const std::string& ns) {
  std::map<std::string, Millis> allowed;
  bool everything = true;
  for (const auto& [kind, action] : actions_for(permission)) {
    const std::string prefix = kind.empty() ? "" : kind + "/";
    if (access_.allows(caller.identity, action, "")) {
      allowed[prefix] = 0;
      continue;
    }
    everything = false;
    for (const auto& name : ns.empty() ? store_.namespaces() : std::vector{ns}) {
      // Who gets a namespace does not get the history of an earlier one of its name.
      const Millis since = access_.allows(caller.identity, action, name) ? access_.namespace_created_at(name) : 0;
      if (since != 0) allowed[prefix + name] = since;
    }
  }
  return everything ? storage::Scope() : storage::Scope(std::move(allowed));
}

bool ClusterPlatform::may_read_runtimes(const engine::Caller& caller, const std::string& ns) {
  return access_.allows(
      caller.identity, {"list", names::kTrainerGroup, ns.empty() ? "clustertrainingruntimes" : "trainingruntimes"}, ns);
}

ClusterBackend& ClusterPlatform::backend() const {
  if (backend_ == nullptr) throw Error(Code::kForbidden, refusal_);
  return *backend_;
}

Position ClusterPlatform::record(const engine::Caller& caller, const Json& object) const {
  auto seen = observation_of(object);
  if (!seen || !backend().watches(seen->ns)) return store_.head().position;
  seen->actor = caller.name;
  return backend().submit({std::move(*seen)});
}

Json ClusterPlatform::apply_one(const engine::Caller& caller, const Json& object, bool dry_run, std::string& action) {
  const HttpResponse before = client_.send({.target = path_of(object), .token = caller.token});
  const HttpResponse response =
      client_.send({.method = "PATCH",
                    .target = path_of(object) + system::query_string({{"fieldManager", "trainledger-apply"},
                                                                      {"force", "true"},
                                                                      {"dryRun", dry_run ? "All" : ""}}),
                    .body = dump(object),
                    .content_type = "application/apply-patch+yaml",
                    .token = caller.token});
  if (!response.ok()) response.raise();
  Json applied = parse_json(response.body, "the API server's answer");
  const auto content = [](const Json& whole) {
    return std::pair(pick(whole, {"spec", "data", "binaryData"}),
                     pick(field(whole, "metadata"), {"labels", "annotations"}));
  };
  const bool same = before.ok() && content(parse_json(before.body, "the API server's answer")) == content(applied);
  action = response.status == 201 ? "created" : same ? "unchanged" : "configured";
  return applied;
}

engine::Applied ClusterPlatform::apply(const engine::Caller& caller, std::vector<render::Document> objects,
                                       bool dry_run, const engine::Launcher& /*launcher*/) {
  backend();
  // What others depend on goes first.
  std::ranges::stable_sort(objects, {}, [](const render::Document& document) {
    return std::pair(kind_of(document.value) != "Namespace",
                     is_job_kind(kind_of(document.value)) || is_study_kind(kind_of(document.value)));
  });
  const render::Runtimes own_runtimes = render::runtimes_with({}, objects);
  std::set<std::string> new_namespaces;
  engine::Applied applied;
  const auto apply_all = [&](bool trial) {
    applied.items = Json::array();
    render::check_each(objects, [&](render::Document& document) {
      Json& object = document.value;
      const bool is_job = is_training_kind(kind_of(object));
      // Left unsaid, it belongs to whoever suspends the job, such as Kueue.
      if (is_job && !document.lines.contains("spec.suspend") && !document.lines.contains("spec.runPolicy.suspend"))
        object[run_policy_path(kind_of(object))].erase("suspend");
      // The API server cannot try out an object whose runtime or namespace is not there yet.
      const bool brings_runtime = is_job && own_runtimes.contains(render::runtime_key(object));
      if (trial && brings_runtime) render::render_job(object, render::runtime_for(object, own_runtimes));
      if (trial && is_study_kind(kind_of(object))) require_template_access(client_, access_, caller.identity, object);
      std::string action = "created";
      const auto attribution = trial ? nullptr : backend().attribute(object, caller.name);
      Json result;
      try {
        if (!trial || !new_namespaces.contains(namespace_of(object))) result = apply_one(caller, object, trial, action);
      } catch (const Error& error) {
        const bool only_lacks_runtime = trial && brings_runtime && contains(error.what(), "denied the request") &&
                                        contains(lower(error.what()), "runtimeref");
        if (!only_lacks_runtime) throw;
      }
      if (kind_of(object) == "Namespace" && action == "created") new_namespaces.insert(name_of(object));
      if (!trial) applied.position = record(caller, result);
      applied.items.push_back({{"kind", kind_of(object)},
                               {"namespace", namespace_of(object)},
                               {"name", name_of(object)},
                               {"uid", trial && action == "created" ? "" : uid_of(result)},
                               {"action", action}});
      if ((is_job || is_study_kind(kind_of(object))) && trial && !backend().watches(namespace_of(object))) {
        applied.warnings.push_back(fmt::format("namespace {} is not watched, so {} {} will have no history here",
                                               namespace_of(object), is_job ? "job" : "study", name_of(object)));
      }
    });
  };
  apply_all(/*trial=*/true);
  applied.position = store_.head().position;
  if (!dry_run) apply_all(/*trial=*/false);
  return applied;
}

Position ClusterPlatform::set_suspended(const engine::Caller& caller, const engine::ObjectRef& job, bool suspended) {
  backend();
  const storage::JobQuery named{.scope = scope(caller, engine::Permission::kReadJob, job.ns),
                                .ns = job.ns,
                                .name = job.name,
                                .kind = job.kind,
                                .deleted = false};
  for (const auto& row : store_.jobs(named)) {
    if (row.phase == Phase::kSucceeded || row.phase == Phase::kFailed)
      throw Error(Code::kConflict, fmt::format("job {}/{} has finished", job.ns, job.name));
    if (!job.uid.empty() && job.uid != row.stream) continue;
    if (!suspended && !row.labels.contains(names::kStudyLabel) &&
        codec::decode<JobSummary>(row.view, "pods").reason == reasons::kStopped)
      patch_job(caller, job, {{"metadata", {{"annotations", {{names::kStoppedAnnotation, nullptr}}}}}});
    // Kueue would undo a change to the job itself.
    Position position = 0;
    for (const std::string& workload : workloads_of(row)) {
      position = record(caller, client_.call({.method = "PATCH",
                                              .target = workload,
                                              .body = dump({{"spec", {{"active", !suspended}}}}),
                                              .content_type = kMergePatch,
                                              .token = caller.token}));
    }
    if (position != 0) return position;
  }
  return patch_job(caller, job, suspension_patch(job.kind, suspended));
}

// The paths of those that Kueue has made for the job. One that has only just been queued is given a moment.
std::vector<std::string> ClusterPlatform::workloads_of(const storage::JobRow& job) {
  const auto kind = std::ranges::find(watched_kinds(), names::kWorkload, &WatchedKind::kind);
  std::vector<std::string> paths;
  for (const std::string& version : kind->api_versions) {
    for (Millis waited = 0;; waited += kWorkloadPoll) {
      const HttpResponse response =
          client_.send(kind->request(version, job.ns, {{"labelSelector", "kueue.x-k8s.io/job-uid=" + job.stream}}));
      if (response.status == 404 || response.status == 403) break;
      if (!response.ok()) response.raise();
      const Json found = parse_json(response.body, "the API server's answer");
      for (const Json& workload : field(found, "items"))
        paths.push_back(path_of(version, kind->kind, job.ns, name_of(workload)));
      if (!paths.empty() || !job.labels.contains(names::kQueueLabel) || waited >= kWorkloadWait) return paths;
      sleep_for(kWorkloadPoll, {});
    }
  }
  return paths;
}

Position ClusterPlatform::stop_job(const engine::Caller& caller, const engine::ObjectRef& job) {
  backend();
  Json patch = suspension_patch(job.kind, true);
  patch["metadata"]["annotations"][names::kStoppedAnnotation] = "Stopped";
  return patch_job(caller, job, std::move(patch));
}

Position ClusterPlatform::resize(const engine::Caller& caller, const engine::ObjectRef& job, int64_t size) {
  backend();
  Json patch;
  patch[size_path(job.kind)] = size;
  return patch_job(caller, job, std::move(patch));
}

Position ClusterPlatform::patch_job(const engine::Caller& caller, const engine::ObjectRef& job, Json patch) {
  if (!job.uid.empty()) patch["metadata"]["uid"] = job.uid;
  const HttpResponse response = client_.send({.method = "PATCH",
                                              .target = path_for(client_, job),
                                              .body = dump(patch),
                                              .content_type = kMergePatch,
                                              .token = caller.token});
  if (response.status == 422 && contains(response.body, "metadata.uid")) {
    throw Error(Code::kNotFound, fmt::format("job {}/{} with that UID is deleted", job.ns, job.name));
  }
  if (!response.ok()) response.raise();
  return record(caller, parse_json(response.body, "the API server's answer"));
}

Position ClusterPlatform::remove(const engine::Caller& caller, const engine::ObjectRef& object) {
  backend();
  HttpRequest request = deletion_of(path_for(client_, object), object.uid);
  request.token = caller.token;
  const Json answer = client_.call(request);
  if (is_terminating(answer)) return record(caller, answer);  // A finalizer holds it.
  // The watch is left to tell, so that what happened just before is not lost.
  const std::string uid = text_or(field(answer, "details", "uid"), uid_of(answer));
  for (Millis waited = 0; waited < kDeletionWait && !store_.route(uid).value_or(storage::Route{.gone = true}).gone;
       waited += 10)
    sleep_for(10, {});
  return store_.head().position;
}

std::string ClusterPlatform::authorize_report(const std::string& token, const std::string& ns,
                                              const std::string& name) {
  if (token.empty())
    throw Error(Code::kUnauthorized, fmt::format("a report needs the bearer token in the file that {} names",
                                                 names::kProgressTokenVariable));
  const Json user = access_.user_of(token, progress_audience(ns, name));
  if (!text(field(user, "username")).starts_with("system:serviceaccount:" + ns + ":")) {
    throw Error(Code::kForbidden, "the token is not that of a service account in this namespace, made for this job");
  }
  // The audience holds only the name. The pod that the token is bound to tells which job of that name.
  for (const Json& pod_uid : field(user, "extra", "authentication.kubernetes.io/pod-uid")) {
    if (const auto route = store_.route(text(pod_uid))) return route->stream;
  }
  return "";
}

void ClusterPlatform::authorize(const engine::Caller& caller, const char* verb, const engine::ObjectRef& job) {
  AccessAction action = actions_for(engine::Permission::kReadJob).at(job.kind);
  action.verb = verb;
  if (!access_.allows(caller.identity, action, job.ns))
    throw Error(Code::kForbidden,
                fmt::format("{} may not {} {} in namespace {}", caller.name, verb, action.resource, job.ns));
}

void ClusterPlatform::authorize_code(const engine::Caller& caller, const std::string& ns) {
  if (!access_.allows(caller.identity, {"create", names::kKubeflowGroup, "experiments"}, ns))
    authorize(caller, "create", {names::kTrainJob, ns});
  const Settings settings = engine::settings_of(store_);
  if (!is_ours(names::kTrainJob, ns) || settings.own_image.empty())
    throw Error(Code::kConflict,
                fmt::format("a folder's code cannot reach pods in namespace {}: for that the service must manage "
                            "TrainJobs there, with --own-image",
                            ns));
}

// Whoever may cordon it.
void ClusterPlatform::authorize_quarantine(const engine::Caller& caller, const std::string& node) {
  if (!access_.allows(caller.identity, {"patch", "", "nodes", "", node}, ""))
    throw Error(Code::kForbidden, fmt::format("{} may not patch node {}", caller.name, node));
}

void ClusterPlatform::set_cordoned(const engine::Caller& caller, const std::string& node, bool cordoned) {
  client_.call({.method = "PATCH",
                .target = path_of("v1", names::kNode, "", node),
                .body = dump({{"spec", {{"unschedulable", cordoned}}}}),
                .content_type = kMergePatch,
                .token = caller.token});
}

bool ClusterPlatform::is_ours(const std::string& kind, const std::string& ns) const {
  if (backend_ != nullptr) return backend_->manages(kind) && backend_->watches(ns);
  if (!refusal_.empty()) return false;
  const Settings leaders = engine::settings_of(store_);
  return leaders.manages(kind.ends_with(names::kRuntime) ? names::kTrainJob : kind) &&
         (ns.empty() || leaders.covers(ns));
}

Json ClusterPlatform::review(const Json& request, bool mutate, const std::string& secret) {
  const std::string& kind = kind_of(field(request, "object"));
  if (!is_ours(kind, text(field(request, "namespace")))) return {{"allowed", true}};
  if (mutate && is_study_kind(kind)) return default_study(request);
  if (mutate) return stamp_patches(request, engine::wall_time());
  return validate(request, hook_secret_ && system::same_secret(secret, hook_secret_()), client_, access_, store_);
}

std::optional<engine::OutputChunk> ClusterPlatform::read_output(const engine::Caller& caller,
                                                                const engine::OutputRequest& request) {
  const reduce::PodRecord& record = request.record;
  if (!refusal_.empty() || record.gone || record.pod.node.empty() || is_of_kept_output(request.cursor))
    return read_kept_output(store_, request);
  try {
    auto page = read_pod_log(client_, {.ns = request.job.ns(),
                                       .pod = record.pod.name,
                                       .container = request.container,
                                       .cursor = request.cursor,
                                       .tail = request.tail,
                                       .finished = !record.live(),
                                       .token = caller.token});
    if (!page) return read_kept_output(store_, request);
    return engine::OutputChunk{std::move(page->lines), page->cursor, page->more};
  } catch (const Error& error) {
    if (error.code() < Code::kInternal) throw;
    if (auto kept = read_kept_output(store_, request); kept || record.saved_output) return kept;
    // One lost node must not hide the other pods' output.
    return engine::OutputChunk{
        request.cursor.empty()
            ? TimedLines{{0, fmt::format("trainledger: the output cannot be read: {}\n", error.what())}}
            : TimedLines(),
        text_or(request.cursor, "-")};
  }
}

engine::Platform::Health ClusterPlatform::health() {
  return backend_ == nullptr ? Health{.notes = {refusal_}} : backend_->health();
}

}  // namespace trainledger::kubernetes
