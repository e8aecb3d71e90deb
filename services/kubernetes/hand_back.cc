#include "services/kubernetes/hand_back.h"

#include <fmt/core.h>

#include "services/kinds/manifests.h"
#include "services/kubernetes/kinds.h"
#include "services/kubernetes/lease.h"

namespace trainledger::kubernetes {
namespace {

constexpr Millis kStopPoll = 200;

struct Leaving {
  Json job;
  Json job_set;
};

void add_leaving(Client& client, const Json& job_set, std::vector<Leaving>& leaving) {
  for (const Json& owner : field(job_set, "metadata", "ownerReferences")) {
    const std::string& kind = kind_of(owner);
    if (!is_legacy_kind(kind)) continue;
    Json job =
        client.find(path_of(served_version(client, kind), kind, namespace_of(job_set), text(field(owner, "name"))));
    if (uid_of(job) != text(field(owner, "uid")) || !condition(job, "Succeeded").is_null() ||
        !condition(job, "Failed").is_null())
      continue;
    if (!text(field(job_set, "status", "terminalState")).empty())
      throw Error(
          Code::kConflict,
          fmt::format(
              "{} {}/{} has ended, and would run again; let trainledger manage it once more, to say so in its status",
              kind, namespace_of(job), name_of(job)));
    leaving.push_back({std::move(job), job_set});
  }
}

// What describes our pods, or is ours alone, would stay for ever.
void clear_status(Client& client, const Json& job) {
  Json conditions = Json::array();
  for (const Json& item : field(job, "status", "conditions")) {
    if (field(item, "type") == "Created" || field(item, "type") == "Suspended") conditions.push_back(item);
  }
  const Json patch = {{"metadata", {{"uid", uid_of(job)}}}, {"status", {{"conditions", conditions}}}};
  client.call(
      {.method = "PATCH", .target = path_of(job) + "/status", .body = dump(patch), .content_type = kMergePatch});
}

}  // namespace

void hand_back_replicas(Client& client, const std::vector<std::string>& namespaces,
                        const std::function<void(const Json& job)>& done) {
  OwnLease lease(
      client,
      {.id = [] { return std::string("none"); }, .kinds = kinds_where(is_legacy_kind), .namespaces = namespaces});
  if (const std::string holder = lease.rival(); !holder.empty())
    throw Error(
        Code::kConflict,
        fmt::format("trainledger still manages these jobs (Lease {}); first take their kinds out of --manage", holder));
  std::vector<Leaving> leaving;
  for (const std::string& ns : namespaces.empty() ? std::vector<std::string>{""} : namespaces) {
    client.list({.target = path_of(names::kJobSetApi, names::kJobSet, ns)}, [&](const Json& page) {
      for (const Json& job_set : field(page, "items")) add_leaving(client, job_set, leaving);
    });
  }
  const auto path = [](const Json& job_set) {
    return path_of(names::kJobSetApi, names::kJobSet, namespace_of(job_set), name_of(job_set));
  };
  for (const auto& [job, job_set] : leaving) {
    clear_status(client, job);
    client.call(deletion_of(path(job_set), uid_of(job_set), {{"propagationPolicy", "Foreground"}}));
  }
  for (const auto& [job, job_set] : leaving) {
    while (uid_of(client.find(path(job_set))) == uid_of(job_set)) sleep_for(kStopPoll, {});
    done(job);
  }
}

}  // namespace trainledger::kubernetes
