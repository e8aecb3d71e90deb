#include "services/local/changes.h"

#include <fmt/core.h>

#include "services/codec/trees.h"
#include "services/engine/history.h"
#include "services/json/utf8.h"
#include "services/local/admission.h"
#include "services/model/strings.h"
#include "services/reduce/study_status.h"
#include "services/render/legacy.h"
#include "services/render/manifest.h"
#include "services/render/trial.h"
#include "services/render/validate.h"
#include "services/system/crypto.h"

namespace trainledger::local {
namespace {

// Gives the object the identity of the one that it replaces, or a new one.
Change replace(Json object, const Json& existing, Millis now) {
  Json& metadata = object["metadata"];
  metadata["uid"] = !existing.is_null() ? uid_of(existing) : system::random_uuid();
  metadata["creationTimestamp"] = format_time(!existing.is_null() ? created_at(existing) : now);
  if (existing.contains("status")) object["status"] = existing["status"];
  const char* action = existing.is_null() ? "created" : existing == object ? "unchanged" : "configured";
  return {std::move(object), action};
}

Change admit_resource(engine::Engine& engine, const Directory& directory, Json object) {
  if (kind_of(object) == "Namespace") return {std::move(object), "unchanged"};  // Every namespace exists here.
  if (kind_of(object) == names::kClaim) {
    const bool exists = std::filesystem::exists(directory.claim(namespace_of(object), name_of(object)));
    return {std::move(object), exists ? "unchanged" : "created"};
  }
  const StringMap values = decoded_values(object);
  const bool secret = kind_of(object) == names::kSecret;
  if (secret) {
    object = pick(object, {"apiVersion", "kind", "metadata", "type"});
    object["metadata"].erase("annotations");  // Tools copy the data there.
  }
  const auto existing = engine.resources().find(object_key(object));
  Change change =
      replace(std::move(object), existing == engine.resources().end() ? Json() : existing->second, engine.now());
  if (secret &&
      (change.action == "created" || directory.secret(namespace_of(change.object), name_of(change.object)) != values)) {
    change.secret_values = values;
    if (change.action == "unchanged") change.action = "configured";
  }
  return change;
}

Change admit_job(engine::Engine& engine, const std::map<std::string, Json>& runtimes, const Json& object,
                 std::vector<std::string>& warnings) {
  const reduce::Job* existing = engine.job_named(namespace_of(object), name_of(object), kind_of(object));
  const Json before = existing != nullptr ? tree_of(existing->object) : Json();
  Change change = replace(object, before, engine.now());
  if (change.action == "unchanged") return change;
  const auto warn = [&](const std::vector<std::string>& found) {
    for (const auto& warning : found)
      warnings.push_back(fmt::format("{} {}: {}", kind_of(object), name_of(object), warning));
  };
  if (is_legacy_kind(kind_of(object))) {
    if (existing != nullptr) render::validate_legacy_update(before, object, !existing->has_live_pod());
    warn(check_legacy_job(object));
    return change;
  }
  if (existing != nullptr) render::validate_train_job_update(before, object, !existing->has_live_pod());
  const bool pinned = existing != nullptr && existing->pin && !existing->pin->runtime.is_null();
  warn(check_train_job(object, pinned ? tree_of(existing->pin->runtime) : render::runtime_for(object, runtimes)));
  return change;
}

// Tries a trial, so that what would fail every one of them is refused now.
std::vector<std::string> check_study(engine::Engine& engine, const render::Runtimes& runtimes,
                                     const std::vector<render::Document>& applied, const Json& object) {
  const StudySpec spec = render::read_study(object);
  if (!spec.warm_start.empty() &&
      engine::warm_start_of(engine.store(), {.ns = namespace_of(object), .uid = uid_of(object)}, spec).empty()) {
    throw Error(FieldErrors{{"metadata.annotations.trainledger/warm-start",
                             fmt::format("there is no earlier study \"{}\" in this namespace whose objective is {}",
                                         shorten(spec.warm_start, 64), spec.measure.objective)}});
  }
  std::string template_text;
  if (const auto source = render::template_source(object)) {
    const std::string key = object_key(names::kConfigMap, source->ns, source->name);
    Json config_map = render::find_document(applied, key);
    if (config_map.is_null() && engine.resources().contains(key)) config_map = engine.resources().at(key);
    try {
      template_text = render::template_in(config_map, *source);
    } catch (const Error& error) {
      return {std::string(error.what()) + "; the study waits for it"};
    }
  }
  const Json job = render::sample_trial_job(object, spec, template_text);
  try {
    return check_trial_job(job, runtimes);
  } catch (const Error& error) {
    throw render::template_error(object, error);
  }
}

Change admit_study(engine::Engine& engine, const render::Runtimes& runtimes,
                   const std::vector<render::Document>& applied, const Json& object,
                   std::vector<std::string>& warnings) {
  const reduce::Study* existing = engine.study_named(kind_of(object), namespace_of(object), name_of(object));
  if (existing != nullptr) {
    Json current = tree_of(existing->object);
    current["status"] = codec::to_tree(reduce::desired_status(*existing));
    render::validate_study_update(current, object);
  } else {
    for (const auto& warning : check_study(engine, runtimes, applied, object))
      warnings.push_back(fmt::format("{} {}: {}", kind_of(object), name_of(object), warning));
  }
  return replace(object, existing != nullptr ? tree_of(existing->object) : Json(), engine.now());
}

}  // namespace

Change admit_change(engine::Engine& engine, const Directory& directory, const render::Runtimes& runtimes,
                    const std::vector<render::Document>& applied, const Json& object,
                    std::vector<std::string>& warnings) {
  if (is_training_kind(kind_of(object))) return admit_job(engine, runtimes, object, warnings);
  if (is_study_kind(kind_of(object))) return admit_study(engine, runtimes, applied, object, warnings);
  return admit_resource(engine, directory, object);
}

}  // namespace trainledger::local
