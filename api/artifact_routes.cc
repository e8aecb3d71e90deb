#include "api/routes.h"
#include "services/render/work_directory.h"
#include "services/system/http_client.h"

namespace trainledger::api {
namespace {

constexpr size_t kMaxArtifacts = 10'000;

// Where the log says that the job has put its results.
std::vector<engine::Artifact> recorded_addresses(const reduce::Job& job) {
  std::vector<engine::Artifact> found;
  if (std::string address = job.job_set.is_null() ? "" : render::output_address(tree_of(job.job_set)); !address.empty())
    found.push_back({"output", std::move(address)});
  if (const auto checkpoint = job.work.newest_checkpoint()) found.push_back({"checkpoint", checkpoint->path});
  return found;
}

}  // namespace

Response list_artifacts(const Call& call) {
  const reduce::Job job = call.load(call.find_job());
  auto artifacts = call.backing.platform.artifacts(job, kMaxArtifacts + 1);
  if (artifacts.empty()) artifacts = recorded_addresses(job);
  const bool truncated = artifacts.size() > kMaxArtifacts;
  if (truncated) artifacts.pop_back();
  Json items = Json::array();
  for (const engine::Artifact& artifact : artifacts) {
    items.push_back({{"path", artifact.path}, {"address", artifact.address}});
    if (artifact.bytes)
      items.back().update({{"bytes", *artifact.bytes}, {"modifiedAt", format_time(artifact.modified_at)}});
  }
  return json_response({{"items", std::move(items)}, {"truncated", truncated}});
}

Response get_artifact(const Call& call) {
  const storage::JobRow job = call.find_job();
  const std::string path = call.text("path");
  if (path.empty()) refuse("path", "is required");
  const auto next = call.backing.platform.open_artifact(call.load(job), path);
  // A job's file is never shown as a page of this origin.
  return {.content_type = "application/octet-stream",
          .headers = {{"Content-Disposition",
                       "attachment; filename*=UTF-8''" + system::url_encode(path.substr(path.rfind('/') + 1))}},
          .more = [next] {
            std::string block = next();
            return block.empty() ? std::nullopt : std::optional(std::move(block));
          }};
}

}  // namespace trainledger::api
