#include "services/kubernetes/lease.h"

#include <fmt/core.h>

#include "services/engine/clock.h"
#include "services/json/objects.h"
#include "services/model/strings.h"

namespace trainledger::kubernetes {
namespace {

constexpr const char* kLeaseApi = "coordination.k8s.io/v1";
constexpr const char* kManagerLabel = "trainledger/manager";
constexpr const char* kKindsAnnotation = "trainledger/kinds";
constexpr const char* kNamespacesAnnotation = "trainledger/namespaces";

constexpr Millis kLeaseLife = 15 * kSecond;
constexpr Millis kRenewAfter = 5 * kSecond;
constexpr Millis kTrustedFor = 12 * kSecond;  // Leaves time for the writes that are under way.

}  // namespace

std::string RivalLease::holder(Client& client, const std::stop_token& stop) {
  const std::string query = system::query_string(selector_);
  const Json leases = client.call({.target = path_of(kLeaseApi, "Lease") + query}, stop);
  const Millis now = engine::wall_time();
  for (const Json& lease : field(leases, "items")) {
    if (is_rival_ && !is_rival_(lease)) continue;
    const Json& spec = field(lease, "spec");
    const std::string& renewal = text(field(spec, "renewTime"));
    auto& [seen, changed_at] = renewals_.try_emplace(uid_of(lease), renewal, 0).first->second;
    if (std::exchange(seen, renewal) != renewal) changed_at = now;
    const Millis expiry = std::max(time_of(field(spec, "renewTime")), changed_at) +
                          integer(field(spec, "leaseDurationSeconds"), 15) * kSecond;
    const std::string& identity = text(field(spec, "holderIdentity"));
    if (!identity.empty() && now < expiry)
      return fmt::format("{}/{}, held by {}", namespace_of(lease), name_of(lease), identity);
  }
  return "";
}

OwnLease::OwnLease(Client& client, Claim claim)
    : client_(client),
      claim_(std::move(claim)),
      rivals_(kManagerLabel, [this](const Json& lease) { return overlaps(lease); }) {}

bool OwnLease::overlaps(const Json& lease) const {
  const auto shares = [&](const char* annotation, const std::vector<std::string>& ours) {
    const std::string& theirs = text(field(lease, "metadata", "annotations", annotation));
    const auto listed = split(theirs, ',');
    return theirs.empty() || ours.empty() || std::ranges::find_first_of(listed, ours) != listed.end();
  };
  return path_of(kLeaseApi, "Lease", namespace_of(lease), name_of(lease)) != path() &&
         shares(kKindsAnnotation, claim_.kinds) && shares(kNamespacesAnnotation, claim_.namespaces);
}

std::string OwnLease::path() const { return path_of(kLeaseApi, "Lease", claim_.lease_namespace, name_); }

void OwnLease::write(const std::stop_token& stop) {
  // A Lease's times have six decimals.
  std::string now = format_time(whole_seconds(engine::wall_time()));
  now = now.substr(0, now.find_first_of(".Z")) + ".000000Z";
  Json lease = {{"apiVersion", kLeaseApi}, {"kind", "Lease"}};
  lease["metadata"]["name"] = name_;
  lease["metadata"]["labels"][kManagerLabel] = "true";
  lease["metadata"]["annotations"] = {{kKindsAnnotation, join(claim_.kinds, ",")},
                                      {kNamespacesAnnotation, join(claim_.namespaces, ",")}};
  lease["spec"] = {{"holderIdentity", name_}, {"leaseDurationSeconds", kLeaseLife / kSecond}, {"renewTime", now}};
  client_.call({.method = "PATCH",
                .target = path() + "?fieldManager=trainledger&force=true",
                .body = dump(lease),
                .content_type = "application/apply-patch+yaml"},
               stop);
}

// Each writes its Lease before its last look at the others', so of two that start together at least one sees the other.
std::string OwnLease::keep(const std::stop_token& stop) {
  if (name_.empty()) name_ = "trainledger-" + claim_.id();
  const Millis now = engine::wall_time();
  if (now < (renewed_at_ == 0 ? next_try_ : renewed_at_ + kRenewAfter)) return rival_;
  std::string rival = renewed_at_ == 0 || has_lapsed() ? rivals_.holder(client_, stop) : "";
  if (rival.empty()) {
    write(stop);
    rival = rivals_.holder(client_, stop);
    if (!rival.empty()) client_.send(deletion_of(path(), ""), stop);
  }
  renewed_at_ = rival.empty() ? now : 0;
  next_try_ = now + std::uniform_int_distribution<Millis>(0, 3 * kSecond)(random_);  // Lest both give way for ever.
  return rival_ = rival;
}

bool OwnLease::has_lapsed() const { return renewed_at_ != 0 && engine::wall_time() - renewed_at_ >= kTrustedFor; }

void OwnLease::release(const std::stop_token& stop) {
  if (renewed_at_.exchange(0) != 0) client_.send(deletion_of(path(), ""), stop);
}

}  // namespace trainledger::kubernetes
