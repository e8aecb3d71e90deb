#pragma once

#include <list>
#include "api/rest_api.h"
#include "services/local/local_backend.h"
#include "services/server/configuration.h"

namespace trainledger::server {

// What a service keeps through every change of role.
struct Context {
  const Configuration& configuration;
  storage::Store& store;
  std::string origin;
  kubernetes::Client* client = nullptr;          // On a cluster.
  const local::Machine* machine = nullptr;       // Else.
  system::Certificates* certificates = nullptr;  // If hooks and reports are served.
  std::string store_file;                        // Of SQLite.
  std::string token;
  bool on_loopback = false;
  std::shared_ptr<telemetry::RequestCounts> requests;
  std::function<void(const std::string&)> on_fatal;
};

// The API, and for the one that leads also the engine and all that feeds it.
class Role {
 public:
  Role(const Context& context, bool leads);
  ~Role() { stop(/*hand_back=*/false); }

  api::RestApi& api() { return *api_; }
  // The API still answers afterwards, with 503 for a write.
  void stop(bool hand_back);

 private:
  void start_locally(bool runs, const std::string& refusal);
  void start_on_cluster(bool runs, const std::string& refusal);
  void start_engine(engine::Backend& backend, engine::Options options);

  const Context& context_;
  engine::SystemClock clock_;
  std::optional<local::LocalBackend> local_backend_;
  std::optional<kubernetes::ClusterBackend> cluster_backend_;
  std::optional<engine::Engine> engine_;
  std::optional<engine::Loop> loop_;
  system::WorkQueue advice_{2};  // Samplers and pruners run here, away from the loop.
  std::optional<maintenance::Retention> retention_;
  std::list<Notifier> notifiers_;
  std::unique_ptr<engine::Platform> platform_;
  std::optional<api::RestApi> api_;
};

}  // namespace trainledger::server
