#include <fmt/core.h>

#include "api/routes.h"
#include "services/code/archive.h"
#include "services/code/difference.h"
#include "services/json/utf8.h"
#include "services/model/mask.h"
#include "services/system/crypto.h"

// Snapshots of jobs' code: stored by those who may make jobs, and fetched by those jobs' pods.
namespace trainledger::api {
namespace {

code::PartSource stored_parts(const storage::Store& store, const std::string& ns) {
  return [&store, ns](const std::string& digest) {
    const auto stored = store.code(ns, digest);
    if (!stored) throw Error(Code::kNotFound, "the job's snapshot is not in this store");
    return system::base64_decode(*stored).value_or("");
  };
}

const std::string& snapshot_of(const storage::JobRow& job) {
  const std::string& digest = value_in(job.labels, names::kCodeLabel);
  if (digest.empty())
    throw Error(Code::kNotFound, fmt::format("job {}/{} has no snapshot of its code", job.ns, job.name));
  return digest;
}

}  // namespace

Response find_missing_code(const Call& call) {
  const std::string ns = call.text("namespace");
  call.backing.platform.authorize_code(call.caller, ns);
  const Json body = parse_json(call.request.body, "the request");
  const Json& digests = field(body, "digests");
  const auto is_digest = [](const Json& one) { return code::is_digest(text(one)); };
  if (!digests.is_array() || digests.size() > code::kMaxPieces + 2 ||
      !std::all_of(digests.begin(), digests.end(), is_digest))
    throw Error(FieldErrors{{"digests", "must list the digests of one snapshot"}});
  Json missing = Json::array();
  for (const Json& digest : digests) {
    if (!call.backing.store.has_code(ns, text(digest), "")) missing.push_back(digest);
  }
  return json_response({{"missing", std::move(missing)}});
}

Response store_code(const Call& call) {
  storage::CodeChange change{call.text("namespace"), call.text("digest"), system::base64_encode(call.request.body)};
  call.backing.platform.authorize_code(call.caller, change.ns);
  const std::string content = code::expanded(call.request.body, change.digest);
  const bool is_root = call.flag("root").value_or(false);
  if (is_root) change.parts = code::root_in(content).parts();
  const Position position = call.loop().call([&](engine::Engine& engine) {
    for (const std::string& part : change.parts) {
      if (!engine.store().has_code(change.ns, part, ""))
        throw Error(Code::kConflict, fmt::format("the snapshot's part {} must be stored before its root", part));
    }
    if (is_root) change.parts.push_back(change.digest);
    engine.change_code(std::move(change));
  });
  return written(position);
}

Response get_own_code(const Call& call) {
  const std::string ns = call.text("namespace"), name = call.text("name"), digest = call.text("digest");
  const std::string uid = call.backing.platform.authorize_report(call.token, ns, name);
  const auto jobs = call.backing.store.jobs({.uid = uid, .ns = ns, .name = name, .newest_first = true, .limit = 1});
  if (jobs.empty() || !call.backing.store.has_code(ns, digest, snapshot_of(jobs.front())))
    throw Error(Code::kNotFound, fmt::format("job {}/{} has no such snapshot stored", ns, name));
  return {.body = stored_parts(call.backing.store, ns)(digest), .content_type = "application/octet-stream"};
}

Response get_code_diff(const Call& call) {
  // Code tells as much as output does.
  const auto readable_job = [](const Call& asked) {
    asked.find_job();
    return asked.find_job(engine::Permission::kReadOutput);
  };
  const storage::JobRow job = readable_job(call);
  const auto parts = stored_parts(call.backing.store, job.ns);
  std::string diff;
  if (const std::string against = call.text("against"); against.empty()) {
    diff = code::uncommitted_in(snapshot_of(job), parts);
  } else {
    Call other = call;
    other.parameters = {{"namespace", job.ns}, {"uid", against}};
    diff = code::difference(snapshot_of(readable_job(other)), snapshot_of(job), parts);
  }
  return {.body = mask_text(to_utf8(diff)), .content_type = "text/plain; charset=utf-8"};
}

}  // namespace trainledger::api
