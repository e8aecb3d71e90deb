#pragma once

#include "services/kubernetes/client.h"
#include "services/model/names.h"

namespace trainledger::kubernetes {

// Watches the Leases of other controllers, in whichever namespace they are.
class RivalLease {
 public:
  explicit RivalLease(const std::string& name = names::kTrainerGroup)
      : selector_{{"fieldSelector", "metadata.name=" + name}} {}
  RivalLease(const std::string& label, std::function<bool(const Json& lease)> is_rival)
      : selector_{{"labelSelector", label}}, is_rival_(std::move(is_rival)) {}

  // "namespace/name, held by X" while a controller holds one, else empty.
  std::string holder(Client& client, const std::stop_token& stop = {});

 private:
  StringMap selector_;
  std::function<bool(const Json&)> is_rival_;
  // When each Lease was seen to change, by our own clock: the holder's may be behind.
  std::map<std::string, std::pair<std::string, Millis>> renewals_;
};

// What one installation of ours manages. Its replicas, and its later runs, have the same `id`.
struct Claim {
  std::string lease_namespace;
  std::function<std::string()> id;  // A new store has none before its first commit.
  std::vector<std::string> kinds;
  std::vector<std::string> namespaces;  // None is all.
};

// Keeps two installations from managing the same jobs.
class OwnLease {
 public:
  // The holder of another Lease for some of these jobs; empty if there is none.
  std::string rival() { return rivals_.holder(client_); }

  OwnLease(Client& client, Claim claim);

  // Takes or renews it when that is due. Returns the rival that stands in the way, as `RivalLease::holder` does.
  std::string keep(const std::stop_token& stop);
  // True if it is ours by the last `keep`, but so long ago that another may have taken over.
  bool has_lapsed() const;
  void release(const std::stop_token& stop);

 private:
  bool overlaps(const Json& lease) const;
  std::string path() const;
  void write(const std::stop_token& stop);

  Client& client_;
  Claim claim_;
  std::string name_;
  RivalLease rivals_;
  std::atomic<Millis> renewed_at_ = 0;
  std::string rival_;
  Millis next_try_ = 0;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace trainledger::kubernetes
