#include "api/rest_api.h"
#include "api/routes.h"
#include "services/render/manifest.h"
#include "services/system/crypto.h"

namespace trainledger::api {
namespace {

std::vector<render::SourceFile> files_in(const Call& call) {
  if (!call.request.header("content-type").starts_with(kFilesType))
    return {{text_or(call.text("filename"), "request"), call.request.body}};
  std::vector<render::SourceFile> files;
  const Json body = parse_json(call.request.body, "the request");
  for (const Json& file : field(body, "files"))
    files.push_back({text_or(field(file, "name"), "request"), text(field(file, "content"))});
  return files;
}

}  // namespace

Response apply(const Call& call) {
  const bool dry_run = call.flag("dryRun").value_or(false);
  const engine::Applied applied = call.backing.platform.apply(
      call.caller,
      render::read_manifests(files_in(call), call.namespace_or_default(), {.name_seed = system::random_hex(8)}),
      dry_run);
  return json_response(
      {{"items", applied.items}, {"warnings", applied.warnings}, {"dryRun", dry_run}, {"position", applied.position}});
}

}  // namespace trainledger::api
