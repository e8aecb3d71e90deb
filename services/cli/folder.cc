#include "services/cli/folder.h"

#include <unistd.h>

#include <cerrno>

#include "services/system/process_limits.h"

namespace trainledger::cli {
namespace {

// A command that was called by its path in a virtual environment means that environment, unless another is active.
std::string search_path() {
  const std::string path = system::environment_variable("PATH");
  const system::Path directory = std::filesystem::absolute(system::Path(program_invocation_name)).parent_path();
  const bool is_meant = contains(program_invocation_name, "/") && system::environment_variable("VIRTUAL_ENV").empty() &&
                        std::filesystem::exists(directory / "../pyvenv.cfg");
  return is_meant ? directory.lexically_normal().string() + ":" + path : path;
}

bool is_on_search_path(const char* program) {
  const std::string path = search_path();
  return std::ranges::any_of(split(path, ':'), [&](std::string_view directory) {
    return ::access((system::Path(directory) / program).c_str(), X_OK) == 0;
  });
}

}  // namespace

void upload(const Client& client, const std::string& ns, const code::Snapshot& snapshot) {
  const std::string route = "/api/v1/namespaces/" + system::url_encode(ns) + "/code";
  Json digests = Json::array();
  for (const auto& [digest, part] : snapshot.parts) digests.push_back(digest);
  digests.push_back(snapshot.digest);
  const Json answer = client.call("POST", route, {{"digests", std::move(digests)}});
  for (const Json& digest : field(answer, "missing")) {
    const bool is_root = digest == snapshot.digest;
    client.send({.method = "PUT",
                 .target = route + "/" + text(digest) + (is_root ? "?root=true" : ""),
                 .body = code::compressed(is_root ? snapshot.root : snapshot.parts.at(text(digest))),
                 .content_type = "application/octet-stream"});
  }
}

std::optional<code::Snapshot> upload_named_code(const Client& client, const std::vector<render::Document>& documents) {
  std::optional<code::Snapshot> snapshot;
  bool is_named = false;
  for (const render::Document& document : documents) {
    const std::string& digest = label_of(document.value, names::kCodeLabel);
    if (digest.empty()) continue;
    try {
      if (!snapshot) snapshot = code::take_snapshot(std::filesystem::current_path());
    } catch (const Error&) {
      break;  // Then this is not that folder. The service may have the snapshot, and else says so.
    }
    is_named = true;
    if (digest == snapshot->digest) upload(client, namespace_of(document.value), *snapshot);
  }
  return is_named ? snapshot : std::nullopt;
}

Json launch_here(const std::optional<code::Snapshot>& snapshot) {
  Json launch = {{"directory", std::filesystem::current_path()},
                 {"environment", system::environment()},
                 {"limits", system::own_process_limits()}};
  launch["environment"]["PATH"] = search_path();
  // A file's name need not be text.
  for (size_t i = 0; snapshot && i < snapshot->left_out.size(); ++i)
    launch["leftOut"].push_back(system::url_encode(snapshot->left_out[i]));
  return launch;
}

std::string local_python() {
  return !is_on_search_path("python") && is_on_search_path("python3") ? "python3" : "python";
}

}  // namespace trainledger::cli
