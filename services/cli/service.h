#pragma once

#include <csignal>

#include "api/rest_api.h"
#include "services/cli/commands.h"
#include "services/kubernetes/cluster_backend.h"
#include "services/local/local_backend.h"

namespace trainledger::cli {

// Everything that makes up a running service, put together from the flags.
class Service {
 public:
  // `token` is for writes to a local service. `on_fatal` is called, from another thread, if the service cannot go on.
  Service(const Flags& flags, const std::string& token, std::function<void(const std::string&)> on_fatal);
  ~Service() { stop(); }

  const std::string& url() const { return url_; }

 private:
  void listen(const std::string& address, const system::Path& last_port_file);
  void listen_with_tls(const Flags& flags, const system::Path& directory);
  void start_locally(const Flags& flags, const system::Path& directory, const std::string& token, Settings settings);
  void start_on_cluster(const Flags& flags, const std::string& origin, Settings settings);
  // Why the store must not be written from here; empty if it may.
  std::string refusal_for(const std::string& origin) const;
  void start_engine(engine::Backend& backend, engine::Options options);
  void stop();

  std::function<void(const std::string&)> on_fatal_;
  engine::SystemClock clock_;
  reduce::FailurePatterns patterns_;
  std::unique_ptr<storage::Store> store_;
  std::optional<system::Certificates> certificates_;
  std::optional<api::HttpServer> server_;
  std::optional<api::HttpServer> tls_server_;
  std::string url_;
  std::optional<local::Machine> machine_;
  std::optional<local::LocalBackend> local_backend_;
  std::unique_ptr<kubernetes::Client> client_;
  std::optional<kubernetes::ClusterBackend> cluster_backend_;
  std::optional<engine::Engine> engine_;
  std::optional<engine::Loop> loop_;
  std::vector<std::string> metric_labels_;
  system::WorkQueue advice_{2};  // Samplers and pruners run here, away from the loop.
  std::unique_ptr<engine::Platform> platform_;
  std::optional<api::RestApi> api_;
};

std::unique_ptr<kubernetes::Client> connect_to_cluster(const Flags& flags);

// Holds SIGINT and SIGTERM back from every thread that is started later, so that they can be waited for.
class StopSignals {
 public:
  StopSignals();
  // True if one arrived within this time.
  bool wait(Millis duration) const;

 private:
  sigset_t signals_{};
};

}  // namespace trainledger::cli
