#pragma once

#include <csignal>

#include "api/rest_api.h"
#include "services/cli/commands.h"
#include "services/local/local_backend.h"

namespace trainledger::cli {

// Everything that makes up a running service, put together from the flags.
class Service {
 public:
  // `on_fatal` is called, from another thread, if the service cannot go on.
  Service(const Flags& flags, const std::string& token, std::function<void(const std::string&)> on_fatal);
  ~Service();

  const std::string& url() const { return url_; }

 private:
  void listen(const std::string& address, const system::Path& last_port_file);

  engine::SystemClock clock_;
  reduce::FailurePatterns patterns_;
  std::unique_ptr<storage::Store> store_;
  std::optional<api::HttpServer> server_;
  std::string url_;
  std::optional<local::Machine> machine_;
  std::unique_ptr<engine::Backend> backend_;
  std::optional<engine::Engine> engine_;
  std::optional<engine::Loop> loop_;
  std::unique_ptr<engine::Platform> platform_;
  std::optional<api::RestApi> api_;
};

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
