#pragma once

#include <csignal>

#include "services/server/listeners.h"
#include "services/server/presence.h"
#include "services/server/role.h"

namespace trainledger::server {

// Everything that makes up a running service, put together from the flags.
// On a store that several share, its role follows the leadership.
class Service final : private api::Handler {
 public:
  // `token` is that of a local service. `on_fatal` is called, from another thread, if the service cannot go on.
  Service(const Options& flags, const std::string& token, std::function<void(const std::string&)> on_fatal);
  ~Service() override { stop(); }

  const std::string& url() const { return listeners_->url(); }
  bool leads() const { return store_->leadership() == nullptr || epoch_ != 0; }

 private:
  size_t body_limit(const api::Request& request) const override { return role()->api().body_limit(request); }
  bool is_instant(const api::Request& request) const override { return role()->api().is_instant(request); }
  api::Response handle(const api::Request& request) override;

  void join_replicas(const std::string& address);
  void follow_leadership(const std::stop_token& stop);
  void take_role(int64_t epoch);
  std::shared_ptr<Role> role() const;
  void stop();

  system::File presence_;  // It outlasts the store, so whoever sees it gone can open that.
  Configuration configuration_;
  std::unique_ptr<kubernetes::Client> client_;
  std::unique_ptr<storage::Store> store_;
  std::optional<Listeners> listeners_;
  std::optional<local::Machine> machine_;
  std::optional<Context> context_;
  mutable std::mutex mutex_;
  std::shared_ptr<Role> role_;
  std::atomic<int64_t> epoch_ = 0;  // That the role leads in.
  std::jthread follower_;
};

std::unique_ptr<kubernetes::Client> connect_to_cluster(const ClusterAccess& access);

// That of this user's local services: $TRAINLEDGER_TOKEN, else one that is made once and kept.
std::string owner_token();

// Holds SIGINT and SIGTERM back from every thread that is started later, so that they can be waited for.
class StopSignals {
 public:
  StopSignals();
  // True if one arrived within this time.
  bool wait(Millis duration) const;

 private:
  sigset_t signals_{};
};

}  // namespace trainledger::server
