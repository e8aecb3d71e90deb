#include "services/local/local_platform.h"

#include <fmt/core.h>
#include <unistd.h>

#include "services/codec/observations.h"
#include "services/local/changes.h"
#include "services/local/output.h"
#include "services/local/warnings.h"
#include "services/model/strings.h"
#include "services/render/manifest.h"
#include "services/render/trial.h"
#include "services/render/validate.h"
#include "services/system/crypto.h"

namespace trainledger::local {
namespace {

constexpr size_t kMaxTailBytes = size_t{8} << 20U;
constexpr const char* kLocalUser = "local";

Observation observation_by(const engine::Caller& caller, const Json& object, bool deleted = false) {
  Observation seen = observation_of(object, deleted)
                         .value_or(Observation{.kind = kind_of(object),
                                               .ns = namespace_of(object),
                                               .name = name_of(object),
                                               .uid = uid_of(object),
                                               .state = text_of(object),
                                               .deleted = deleted});
  seen.actor = caller.name;
  return seen;
}

// Its jobs go with it, as a cluster's collector of garbage would have it.
void remove_study(engine::Engine& engine, const engine::Caller& caller, const engine::ObjectRef& ref) {
  const reduce::Study* study = engine.study_named(ref.kind, ref.ns, ref.name);
  if (study == nullptr || (!ref.uid.empty() && study->uid != ref.uid))
    throw Error(Code::kNotFound, fmt::format("study {}/{} was not found, or is deleted", ref.ns, ref.name));
  engine.submit(observation_by(caller, tree_of(study->object), /*deleted=*/true));
  const Selector owned(fmt::format("{}={}", names::kStudyLabel, study->uid));
  for (const auto& row : engine.store().jobs(
           {.ns = ref.ns, .selector = owned, .deleted = false, .since = study->created_at, .limit = SIZE_MAX})) {
    if (const reduce::Job* job = engine.job_named(row.ns, row.name, row.kind))
      engine.submit(observation_by(caller, tree_of(job->object), /*deleted=*/true));
  }
}

void require_unused(const engine::Engine& engine, const engine::ObjectRef& claim) {
  for (const auto& [stream, job] : engine.jobs()) {
    for (const auto& [uid, record] : job.pods) {
      if (job.ns() != claim.ns || !record.live()) continue;
      for (const Json pod_template = pod_template_of(job, record.pod);
           const Json& volume : field(pod_template, "spec", "volumes")) {
        if (field(volume, "persistentVolumeClaim", "claimName") == claim.name)
          throw Error(Code::kConflict, fmt::format("{} {} is in use by pod {}; delete it once that has stopped",
                                                   claim.kind, claim.name, record.pod.name));
      }
    }
  }
}

const reduce::Job& find_job(engine::Engine& engine, const engine::ObjectRef& ref) {
  const reduce::Job* job = engine.job_named(ref.ns, ref.name, ref.kind);
  if (job == nullptr || (!ref.uid.empty() && job->uid != ref.uid)) {
    throw Error(Code::kNotFound, fmt::format("job {}/{} was not found, or is deleted", ref.ns, ref.name));
  }
  return *job;
}

Json context_of(const Directory& directory, const engine::Launcher& launcher) {
  Json context = launcher.like.empty() ? Json() : directory.launcher(launcher.like);
  if (!launcher.like.empty() && context.is_null()) return nullptr;
  if (!launcher.context.is_null()) context.merge_patch(launcher.context);
  if (!context.is_null() &&
      (!text(field(context, "directory")).starts_with('/') || !field(context, "environment").is_object()))
    throw Error(FieldErrors{{"launch", "needs an absolute directory, and an environment"}});
  return context;
}

}  // namespace

engine::Caller LocalPlatform::authenticate(const std::string& token) {
  if (system::same_secret(token, token_)) return {kLocalUser};
  if (machine_.directory.owner_of(token))
    throw Error(Code::kForbidden, "a pod's token can only report its own job's progress");
  throw Error(Code::kUnauthorized,
              "the service's bearer token is required; the CLI takes it from --token, TRAINLEDGER_TOKEN or the file "
              "that the service keeps it in");
}

Position LocalPlatform::write(std::function<void(engine::Engine&)> task) {
  if (loop_ == nullptr) throw Error(Code::kForbidden, refusal_);
  return loop_->call(std::move(task));
}

engine::Applied LocalPlatform::apply(const engine::Caller& caller, std::vector<render::Document> objects, bool dry_run,
                                     const engine::Launcher& launcher) {
  const Json context = context_of(machine_.directory, launcher);
  engine::Applied applied;
  applied.position = write([&](engine::Engine& engine) {
    const auto runtimes = render::runtimes_with(engine.runtimes(), objects);
    std::vector<Change> changes;
    render::check_each(objects, [&](const render::Document& document) {
      changes.push_back(admit_change(engine, machine_.directory, runtimes, objects, document.value, applied.warnings));
    });
    for (const auto& [object, action, secret_values] : changes) {
      applied.items.push_back({{"kind", kind_of(object)},
                               {"namespace", namespace_of(object)},
                               {"name", name_of(object)},
                               {"uid", dry_run && action == "created" ? "" : uid_of(object)},
                               {"action", action}});
      if (dry_run || action == "unchanged") continue;
      // A claim is only its directory.
      if (kind_of(object) == names::kClaim) {
        system::make_private_directory(machine_.directory.claim(namespace_of(object), name_of(object)));
        continue;
      }
      if (secret_values) machine_.directory.save_secret(namespace_of(object), name_of(object), *secret_values);
      const bool runs = is_job_kind(kind_of(object)) || is_study_kind(kind_of(object));
      if (runs && action == "created" && !context.is_null()) machine_.directory.save_launcher(uid_of(object), context);
      engine.submit(observation_by(caller, object));
      if (runs && label_of(object, names::kCodeLabel).empty() && !std::exchange(told_about_images_, true)) {
        applied.warnings.emplace_back(
            "images are not pulled: commands run as processes on this machine, with the programs installed here");
      }
    }
  });
  if (!machine_.gpus_for(context).empty())
    std::erase_if(applied.warnings, [](const std::string& warning) { return warning.ends_with(kNoGpus); });
  return applied;
}

Position LocalPlatform::set_suspended(const engine::Caller& caller, const engine::ObjectRef& job, bool suspended) {
  return write([&](engine::Engine& engine) {
    const reduce::Job& found = find_job(engine, job);
    if (found.outcome) throw Error(Code::kConflict, fmt::format("job {}/{} has finished", job.ns, job.name));
    Json object = tree_of(found.object);
    object[run_policy_path(job.kind) / "suspend"] = suspended;
    if (!suspended && !found.stop_reason().empty() && !found.rule)
      object["metadata"]["annotations"].erase(names::kStoppedAnnotation);
    engine.submit(observation_by(caller, object));
  });
}

Position LocalPlatform::resize(const engine::Caller& caller, const engine::ObjectRef& job, int64_t size) {
  return write([&](engine::Engine& engine) {
    const reduce::Job& found = find_job(engine, job);
    if (found.outcome) throw Error(Code::kConflict, fmt::format("job {}/{} has finished", job.ns, job.name));
    Json object = tree_of(found.object);
    object[size_path(job.kind)] = size;
    std::vector<std::string> warnings;
    const Change change =
        admit_change(engine, machine_.directory, engine.runtimes(), {}, render::admitted(object), warnings);
    engine.submit(observation_by(caller, change.object));
  });
}

Position LocalPlatform::stop_job(const engine::Caller& caller, const engine::ObjectRef& job) {
  return write([&](engine::Engine& engine) {
    Json object = tree_of(find_job(engine, job).object);
    object["metadata"].emplace("annotations", Json::object());
    engine.submit(observation_by(caller, object.patch(render::stop_patch(job.kind, "Stopped"))));
  });
}

Position LocalPlatform::remove(const engine::Caller& caller, const engine::ObjectRef& object) {
  if (object.kind == names::kClaim) {
    // Moved aside on the loop, where no pod can start meanwhile, and emptied off it.
    const Path claim = machine_.directory.claim(object.ns, object.name);
    const Path aside = claim.parent_path() / ".deleted" / system::random_hex(8);
    const Position position = write([&](engine::Engine& engine) {
      require_unused(engine, object);
      std::error_code missing;
      std::filesystem::create_directory(aside.parent_path(), missing);
      std::filesystem::rename(claim, aside, missing);
      if (missing) throw Error(Code::kNotFound, fmt::format("{} {} was not found", object.kind, object.name));
    });
    // With whatever a crash has left there.
    std::error_code raced;
    for (const auto& left : std::filesystem::directory_iterator(aside.parent_path()))
      std::filesystem::remove_all(left, raced);
    return position;
  }
  return write([&](engine::Engine& engine) {
    if (is_study_kind(object.kind)) return remove_study(engine, caller, object);
    if (is_job_kind(object.kind))
      return engine.submit(observation_by(caller, tree_of(find_job(engine, object).object), /*deleted=*/true));
    const auto found = engine.resources().find(object_key(object.kind, object.ns, object.name));
    if (found == engine.resources().end())
      throw Error(Code::kNotFound, fmt::format("{} {} was not found, or is built in", object.kind, object.name));
    engine.submit(observation_by(caller, found->second, /*deleted=*/true));
    if (object.kind == names::kSecret) machine_.directory.remove_secret(object.ns, object.name);
  });
}

std::string LocalPlatform::authorize_report(const std::string& token, const std::string& ns, const std::string& name) {
  if (system::same_secret(token, token_)) return "";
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
  const OutputSlice slice = local::read_output(directory, offset, request.bytes, !request.record.live());
  return engine::OutputChunk{timed_lines(directory, slice), std::to_string(slice.end), slice.more};
}

Json LocalPlatform::facts() const {
  return {{"gpus", machine_.gpus.size()}, {"host", system::host_identity()}, {"onDemand", machine_.is_on_demand}};
}

engine::Platform::Health LocalPlatform::health() { return loop_ == nullptr ? Health{.notes = {refusal_}} : Health{}; }

}  // namespace trainledger::local
