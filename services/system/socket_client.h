#pragma once

#include "services/system/http_client.h"

namespace trainledger::system {

// A response whose body keeps coming. One thread can wait for many of them.
class OpenResponse {
 public:
  virtual ~OpenResponse() = default;
  // It becomes readable when there is more.
  virtual int descriptor() const = 0;
  // What has arrived, within a limit and without waiting for more. Throws if the connection is lost.
  virtual std::string take() = 0;
  virtual bool has_ended() const = 0;
};

// The service's HTTP client: as HttpClient, but on the caller's thread, and with every one of the options.
// Copies share their idle connections. Thread-safe.
class SocketClient {
 public:
  explicit SocketClient(const HttpOptions& options);

  HttpResponse send(const HttpRequest& request, const std::stop_token& stop = {}) const;
  HttpResponse stream(const HttpRequest& request, const std::function<bool(std::string_view)>& receive,
                      const std::stop_token& stop = {}) const;
  // Sets `body` if the response is a success.
  HttpResponse open(const HttpRequest& request, std::unique_ptr<OpenResponse>& body, const std::stop_token& stop) const;

 private:
  class Pool;
  std::shared_ptr<Pool> pool_;
};

}  // namespace trainledger::system
