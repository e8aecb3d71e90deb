#pragma once

#include <atomic>
#include <random>

#include "services/kubernetes/credentials.h"
#include "services/system/socket_client.h"

namespace trainledger::kubernetes {

using system::HttpRequest;
using system::HttpResponse;

inline constexpr const char* kJsonPatch = "application/json-patch+json";
inline constexpr const char* kMergePatch = "application/merge-patch+json";

// The API server ends a watch before this, so a connection that is silent for this long is dead.
inline constexpr Millis kWatchIdleTimeout = 150 * kSecond;

// The path of an object, or of a collection if `name` is empty. An empty `ns` is the whole cluster.
std::string path_of(std::string_view api_version, std::string_view kind, const std::string& ns = "",
                    const std::string& name = "");
std::string path_of(const Json& object);

// Deletes the object at `path`, and in the background what it owns. With a `uid`, another of that name is left alone.
// `options` are further DeleteOptions.
HttpRequest deletion_of(std::string path, const std::string& uid, Json options = nullptr);

// False if it was cut short by `stop`.
bool sleep_for(Millis duration, const std::stop_token& stop);

// Pauses that double after each failure, with jitter.
class BackOff {
 public:
  Millis next();
  void reset() { pause_ = kFirst; }

 private:
  static constexpr Millis kFirst = 400;
  static constexpr Millis kLongest = 15 * kSecond;
  Millis pause_ = kFirst;
  std::minstd_rand random_{std::random_device()()};
};

// The API server, with a rate limit, fresh credentials after a 401, and patience for a 429. Thread-safe.
// A request that brings its own token is made as that token's owner, with none of our credentials.
class Client {
 public:
  Client(std::unique_ptr<Credentials> credentials, double requests_per_second)
      : credentials_(std::move(credentials)), rate_(requests_per_second) {}

  HttpResponse send(const HttpRequest& request, const std::stop_token& stop = {});
  HttpResponse stream(const HttpRequest& request, const std::function<bool(std::string_view)>& receive,
                      const std::stop_token& stop = {});

  HttpResponse open(const HttpRequest& request, std::unique_ptr<system::OpenResponse>& body,
                    const std::stop_token& stop);

  // These throw the API server's refusal, with its code. `find` gives null for an object that is not there.
  Json call(const HttpRequest& request, const std::stop_token& stop = {});
  Json find(const std::string& path, const std::stop_token& stop = {});
  // Each page of a consistent list.
  void list(HttpRequest request, const std::function<void(Json& page)>& visit, const std::stop_token& stop = {});

  // Asked just before each write of our own, which is not sent if it says no. Set it before any request.
  void guard_writes(std::function<bool()> may_write) { may_write_ = std::move(may_write); }

  uint64_t requests() const { return requests_; }
  uint64_t errors() const { return errors_; }

 private:
  struct Connections {
    system::HttpOptions options;
    system::SocketClient requests;
    system::SocketClient watches;
    system::SocketClient callers;
  };

  using Attempt = std::function<HttpResponse(const system::SocketClient&, const HttpRequest&)>;
  HttpResponse with_retries(const HttpRequest& request, const Attempt& attempt, const std::stop_token& stop);
  std::shared_ptr<const Connections> connections(const system::HttpOptions& options);
  void wait_for_turn(const std::stop_token& stop);

  std::unique_ptr<Credentials> credentials_;
  double rate_;
  std::function<bool()> may_write_;
  std::mutex mutex_;
  std::shared_ptr<const Connections> connections_;
  double next_turn_ = 0;
  std::atomic<uint64_t> requests_ = 0;
  std::atomic<uint64_t> errors_ = 0;
};

}  // namespace trainledger::kubernetes
