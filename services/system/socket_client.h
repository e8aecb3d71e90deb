#pragma once

#include "services/system/http_client.h"

namespace trainledger::system {

// The service's HTTP client: as HttpClient, but on the caller's thread, and with every one of the options.
// Copies share their idle connections. Thread-safe.
class SocketClient {
 public:
  explicit SocketClient(const HttpOptions& options);

  HttpResponse send(const HttpRequest& request, const std::stop_token& stop = {}) const;
  HttpResponse stream(const HttpRequest& request, const std::function<bool(std::string_view)>& receive,
                      const std::stop_token& stop = {}) const;

 private:
  class Pool;
  std::shared_ptr<Pool> pool_;
};

}  // namespace trainledger::system
