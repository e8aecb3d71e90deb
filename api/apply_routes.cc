#include <fmt/core.h>

#include "api/rest_api.h"
#include "api/routes.h"
#include "services/json/mask.h"
#include "services/json/utf8.h"
#include "services/render/manifest.h"
#include "services/render/rerun.h"
#include "services/system/crypto.h"

// The routes that apply manifests: the caller's own, or one that is made from a stored job or study.
namespace trainledger::api {
namespace {

constexpr int64_t kMostCount = 1'000'000;

// A manifest that was read from here may stand in for its secrets with the mask.
void require_unmasked(Json& object) {
  if (annotation_of(object, names::kMaskedAnnotation).empty()) return;
  object["metadata"]["annotations"].erase(names::kMaskedAnnotation);
  if (object["metadata"]["annotations"].empty()) object["metadata"].erase("annotations");
  if (contains(dump(object), kMask))
    throw Error(FieldErrors{
        {std::string("metadata.annotations.") + names::kMaskedAnnotation,
         fmt::format("secret values were printed as {}; put them back, or use `trainledger rerun`", kMask)}});
}

void require_code(const Call& call, const Json& object) {
  const std::string& digest = label_of(object, names::kCodeLabel);
  if (digest.empty() || !is_manageable_kind(kind_of(object))) return;
  call.backing.platform.authorize_code(call.caller, namespace_of(object));
  if (!call.backing.store.has_code(namespace_of(object), digest, digest))
    throw Error(
        FieldErrors{{std::string("metadata.labels.") + names::kCodeLabel,
                     "no such snapshot is stored in this namespace; apply it from the folder that it was taken of"}});
}

Json apply_files(const Call& call, const std::vector<render::SourceFile>& files, const engine::Launcher& launcher) {
  const bool dry_run = call.flag("dryRun").value_or(false);
  auto documents = render::read_manifests(files, call.namespace_or_default(), {.name_seed = system::random_hex(8)});
  render::check_each(documents, [&](render::Document& document) {
    require_unmasked(document.value);
    require_code(call, document.value);
  });
  const engine::Applied applied = call.backing.platform.apply(call.caller, std::move(documents), dry_run, launcher);
  return {
      {"items", applied.items}, {"warnings", applied.warnings}, {"dryRun", dry_run}, {"position", applied.position}};
}

render::RunChanges read_changes(const Json& body) {
  render::RunChanges changes;
  FieldErrors errors;
  if (!body.is_object()) throw Error(Code::kInvalid, "the request must be a JSON object");
  for (const auto& item : body.items()) {
    const std::string& key = item.key();
    const Json& value = item.value();
    const bool has_texts = std::all_of(value.begin(), value.end(), [](const Json& one) { return one.is_string(); });
    const auto require = [&](bool holds, const char* what) {
      if (!holds) errors.push_back({shorten(key, 64), what});
    };
    if (key == "name" || key == "runtime" || key == "image") {
      require(value.is_string(), "must be text");
      (key == "name" ? changes.name : key == "runtime" ? changes.runtime : changes.image) = text(value);
    } else if (key == "nodes" || key == "gpus") {
      require(integer(value, -1) >= 0 && integer(value) <= kMostCount, "must be a whole number from 0");
      (key == "nodes" ? changes.nodes : changes.gpus) = integer(value);
    } else if (key == "env" || key == "parameters") {
      require(value.is_object() && has_texts, "must be a map of texts");
      (key == "env" ? changes.env : changes.parameters) = string_map(value);
    } else if (key == "arguments") {
      require(value.is_array() && has_texts, "must be a list of texts");
      for (const Json& word : value) changes.arguments.push_back(text(word));
    } else {
      require(key == "credentials" && value.is_object() && has_texts, "is not known");
    }
  }
  if (!errors.empty()) throw Error(errors);
  return changes;
}

}  // namespace

Response apply(const Call& call) {
  if (!call.request.header("content-type").starts_with(kFilesType))
    return json_response(apply_files(call, {{text_or(call.text("filename"), "request"), call.request.body}}, {}));
  std::vector<render::SourceFile> files;
  const Json body = parse_json(call.request.body, "the request");
  for (const Json& file : field(body, "files"))
    files.push_back({text_or(field(file, "name"), "request"), text(field(file, "content"))});
  return json_response(apply_files(call, files, {field(body, "launch")}));
}

Response rerun_job(const Call& call) {
  const reduce::Job job = call.load(call.find_job());
  const Json body = call.request.body.empty() ? Json::object() : parse_json(call.request.body, "the request");
  const render::RunChanges changes = read_changes(body);
  const Json again = render::rerun_of(tree_of(job.object), changes);
  if (!changes.name.empty() &&
      !call.backing.store.jobs({.ns = job.ns(), .name = changes.name, .deleted = false, .limit = 1}).empty())
    throw Error(Code::kConflict, fmt::format("there is a job named {} already", shorten(changes.name, 64)));
  engine::Launcher launcher{{{"private", true}}, or_else(job.object.label(names::kStudyLabel), job.uid)};
  if (body.contains("credentials")) launcher.context["environment"] = body["credentials"];
  Json answer = apply_files(call, {{"the rerun", dump(again)}}, launcher);
  if (flag(answer["dryRun"])) answer["manifest"] = masked(again);
  return json_response(answer);
}

Response extend_study(const Call& call) {
  const storage::StudyRow row = call.find_study();
  const auto more = call.number("trials", 1, kMostCount);
  if (!more) refuse("trials", "is required");
  if (row.deleted) throw Error(Code::kConflict, fmt::format("study {}/{} is deleted", row.ns, row.name));
  const Json study = tree_of(engine::load_study(call.backing.store, row.stream).object);
  return json_response(apply_files(call, {{"the study", dump(render::extended(study, *more))}}, {}));
}

}  // namespace trainledger::api
