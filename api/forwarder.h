#pragma once

#include <mutex>

#include "api/http_server.h"
#include "services/system/http_client.h"
#include "services/system/socket_client.h"
#include "storage/store.h"

namespace trainledger::api {

// A replica's address as the others learn it from the store: with TLS, it also says whom to trust there.
std::string replica_address(const std::string& url, const std::string& server_name, const std::string& authority);

// Passes a follower's writes on to the leader, with the caller's own token. Thread-safe.
class Forwarder {
 public:
  explicit Forwarder(const storage::Leadership& leadership) : leadership_(leadership) {}

  Response forward(const Request& request, const std::string& token);

 private:
  const storage::Leadership& leadership_;
  std::mutex mutex_;
  std::string address_;
  std::optional<system::SocketClient> client_;
};

}  // namespace trainledger::api
