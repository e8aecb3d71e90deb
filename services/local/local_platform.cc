#include "services/local/local_platform.h"

#include <fmt/core.h>
#include <unistd.h>

#include "services/local/output.h"
#include "services/local/warnings.h"
#include "services/model/strings.h"
#include "services/render/manifest.h"
#include "services/render/render.h"
#include "services/render/validate.h"
#include "services/system/crypto.h"

namespace trainledger::local {
namespace {

constexpr size_t kOutputChunkBytes = size_t{256} << 10U;
constexpr size_t kMaxTailBytes = size_t{8} << 20U;
constexpr const char* kLocalUser = "local";

// One object of an apply, checked and ready to be stored.
struct Change {
  Json object;
  std::string action;
  std::optional<StringMap> secret_values;
};

Observation observation_by(const engine::Caller& caller, const Json& object, bool deleted = false) {
  Observation seen = observation_of(object, deleted)
                         .value_or(Observation{.kind = kind_of(object),
                                               .ns = namespace_of(object),
                                               .name = name_of(object),
                                               .uid = uid_of(object),
                                               .object = object,
                                               .deleted = deleted});
  seen.actor = caller.name;
  return seen;
}

// Gives the object the identity of the one that it replaces, or a new one.
Change replace(Json object, const Json* existing, Millis now) {
  Json& metadata = object["metadata"];
  metadata["uid"] = existing != nullptr ? uid_of(*existing) : system::random_uuid();
  metadata["creationTimestamp"] = format_time(existing != nullptr ? created_at(*existing) : now);
  if (existing != nullptr && existing->contains("status")) object["status"] = (*existing)["status"];
  const char* action = existing == nullptr ? "created" : *existing == object ? "unchanged" : "configured";
  return {std::move(object), action};
}

Change admit_resource(engine::Engine& engine, const Directory& directory, Json object) {
  if (kind_of(object) == "Namespace") return {std::move(object), "unchanged"};  // Every namespace exists here.
  const StringMap values = decoded_values(object);
  const bool secret = kind_of(object) == names::kSecret;
  if (secret) {
    object = pick(object, {"apiVersion", "kind", "metadata", "type"});
    object["metadata"].erase("annotations");  // Tools copy the data there.
  }
  const auto existing = engine.resources().find(object_key(object));
  Change change =
      replace(std::move(object), existing == engine.resources().end() ? nullptr : &existing->second, engine.now());
  if (secret &&
      (change.action == "created" || directory.secret(namespace_of(change.object), name_of(change.object)) != values)) {
    change.secret_values = values;
    if (change.action == "unchanged") change.action = "configured";
  }
  return change;
}

Change admit_job(engine::Engine& engine, const std::map<std::string, Json>& runtimes, const Json& object,
                 std::vector<std::string>& warnings) {
  const reduce::Job* existing = engine.job_named(namespace_of(object), name_of(object));
  Change change = replace(object, existing != nullptr ? &existing->object : nullptr, engine.now());
  if (change.action == "unchanged") return change;
  if (existing != nullptr) {
    render::validate_train_job_update(
        existing->object, object,
        std::ranges::none_of(existing->pods, [](const auto& item) { return item.second.live(); }));
  }
  const bool pinned = existing != nullptr && existing->pin && !existing->pin->runtime.is_null();
  const Json& runtime = pinned ? existing->pin->runtime : render::runtime_for(object, runtimes);
  if (!field(runtime, "spec", "mlPolicy", "mpi").is_null()) {
    throw Error(FieldErrors{
        {"spec.runtimeRef", "an MPI runtime needs a cluster: its launcher reaches each pod's own sshd by host name"}});
  }
  if (!field(runtime, "spec", "podGroupPolicy").empty()) {
    warnings.push_back(fmt::format(
        "TrainJob {}: podGroupPolicy has no effect on this machine, where a job's pods always start together",
        name_of(object)));
  }
  const Json job_set = render::render_job(object, runtime).front();
  int64_t pods = 0;
  for (const Json& replicated : replicated_jobs(job_set))
    pods += std::max(pod_count(replicated), replicas_of(replicated));
  if (pods > kMaxLocalPods) {
    throw Error(FieldErrors{{"spec.trainer.numNodes",
                             fmt::format("the job has {} pods; at most {} run on one machine", pods, kMaxLocalPods)}});
  }
  for (const auto& warning : unhonoured(job_set))
    warnings.push_back(fmt::format("TrainJob {}: {}", name_of(object), warning));
  return change;
}

const reduce::Job& find_job(engine::Engine& engine, const engine::ObjectRef& ref) {
  const reduce::Job* job = engine.job_named(ref.ns, ref.name);
  if (job == nullptr || (!ref.uid.empty() && job->uid != ref.uid)) {
    throw Error(Code::kNotFound, fmt::format("job {}/{} was not found, or is deleted", ref.ns, ref.name));
  }
  return *job;
}

}  // namespace

engine::Caller LocalPlatform::authenticate(const std::string& token) {
  if (system::same_secret(token, access_.token)) return {kLocalUser};
  if (machine_.directory.owner_of(token))
    throw Error(Code::kForbidden, "a pod's token can only report its own job's progress");
  if (access_.open_reads) return {};
  throw Error(Code::kUnauthorized, "a valid bearer token is required");
}

Position LocalPlatform::write(const engine::Caller& caller, std::function<void(engine::Engine&)> task) {
  if (caller.name.empty()) throw Error(Code::kUnauthorized, engine::kWriteNeedsToken);
  if (loop_ == nullptr) throw Error(Code::kForbidden, refusal_);
  return loop_->call(std::move(task));
}

engine::Applied LocalPlatform::apply(const engine::Caller& caller, std::vector<render::Document> objects,
                                     bool dry_run) {
  engine::Applied applied;
  applied.position = write(caller, [&](engine::Engine& engine) {
    const auto runtimes = render::runtimes_with(engine.runtimes(), objects);
    std::vector<Change> changes;
    render::check_each(objects, [&](const render::Document& document) {
      changes.push_back(kind_of(document.value) == names::kTrainJob
                            ? admit_job(engine, runtimes, document.value, applied.warnings)
                            : admit_resource(engine, machine_.directory, document.value));
    });
    for (const auto& [object, action, secret_values] : changes) {
      applied.items.push_back({{"kind", kind_of(object)},
                               {"namespace", namespace_of(object)},
                               {"name", name_of(object)},
                               {"uid", dry_run && action == "created" ? "" : uid_of(object)},
                               {"action", action}});
      if (dry_run || action == "unchanged") continue;
      if (secret_values) machine_.directory.save_secret(namespace_of(object), name_of(object), *secret_values);
      engine.submit(observation_by(caller, object));
      if (kind_of(object) == names::kTrainJob && !std::exchange(told_about_images_, true)) {
        applied.warnings.emplace_back(
            "images are not pulled: commands run as processes on this machine, with the programs installed here");
      }
    }
  });
  return applied;
}

Position LocalPlatform::set_suspended(const engine::Caller& caller, const engine::ObjectRef& job, bool suspended) {
  return write(caller, [&](engine::Engine& engine) {
    const reduce::Job& found = find_job(engine, job);
    if (found.outcome) throw Error(Code::kConflict, fmt::format("job {}/{} has finished", job.ns, job.name));
    Json object = found.object;
    object["spec"]["suspend"] = suspended;
    engine.submit(observation_by(caller, object));
  });
}

Position LocalPlatform::remove(const engine::Caller& caller, const engine::ObjectRef& object) {
  return write(caller, [&](engine::Engine& engine) {
    if (object.kind == names::kTrainJob)
      return engine.submit(observation_by(caller, find_job(engine, object).object, /*deleted=*/true));
    const auto found = engine.resources().find(object_key(object.kind, object.ns, object.name));
    if (found == engine.resources().end())
      throw Error(Code::kNotFound, fmt::format("{} {} was not found, or is built in", object.kind, object.name));
    engine.submit(observation_by(caller, found->second, /*deleted=*/true));
    if (object.kind == names::kSecret) machine_.directory.remove_secret(object.ns, object.name);
  });
}

std::string LocalPlatform::authorize_report(const std::string& token, const std::string& ns, const std::string& name) {
  if (system::same_secret(token, access_.token)) return "";
  const auto owner = machine_.directory.owner_of(token);
  if (!owner)
    throw Error(Code::kUnauthorized, fmt::format("a report needs the bearer token in the file that {} names",
                                                 names::kProgressTokenVariable));
  if (owner->ns != ns || owner->name != name) throw Error(Code::kForbidden, "this token belongs to another job");
  return owner->uid;
}

std::optional<engine::OutputChunk> LocalPlatform::read_output(const engine::Caller&,
                                                              const engine::OutputRequest& request) {
  const Path directory = machine_.directory.output(request.record.pod.uid, request.container);
  if (!std::filesystem::exists(directory)) return std::nullopt;
  const int64_t offset =
      parse_integer(request.cursor)
          .value_or(request.cursor.empty() && request.tail ? tail_offset(directory, *request.tail, kMaxTailBytes) : 0);
  OutputSlice slice = local::read_output(directory, offset, kOutputChunkBytes, !request.record.live());
  return engine::OutputChunk{std::move(slice.bytes), std::to_string(slice.end), slice.more};
}

engine::Platform::Health LocalPlatform::health() { return loop_ == nullptr ? Health{.notes = {refusal_}} : Health{}; }

std::string local_origin() {
  std::string identity(trim(system::read_file("/etc/machine-id").value_or("")));
  if (std::array<char, 256> host{}; identity.empty() && ::gethostname(host.data(), host.size() - 1) == 0)
    identity = host.data();
  return "machine " + system::hmac_hex(identity, "trainledger").substr(0, 16);
}

}  // namespace trainledger::local
