#pragma once

#include "api/http_server.h"
#include "services/server/options.h"

namespace trainledger::server {

// The sockets that the flags ask for, their certificates, and the addresses by which they are known.
class Listeners {
 public:
  Listeners(const ListenerOptions& flags, const system::Path& data_directory);

  void start(api::Handler& handler);
  void stop();

  // From this machine. If it needs TLS, `authority_file` says whom to trust.
  const std::string& url() const { return url_; }
  const std::string& authority_file() const { return authority_file_; }
  // For other replicas; see `api::replica_address`.
  const std::string& replica_address() const { return replica_address_; }
  bool on_loopback() const { return server_->on_loopback(); }
  // Those of the listener for hooks and reports; nullptr without one.
  system::Certificates* hook_certificates() { return hook_server_ ? &*certificates_ : nullptr; }

 private:
  void listen(const std::string& host, uint16_t port, bool with_tls, const system::Path& last_port_file);
  std::function<system::TlsIdentity()> identity();

  std::optional<system::Certificates> certificates_;
  std::optional<api::HttpServer> server_;
  std::optional<api::HttpServer> hook_server_;
  std::string url_;
  std::string authority_file_;
  std::string replica_address_;
};

}  // namespace trainledger::server
