#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "services/model/error.h"
#include "services/model/time.h"
#include "services/system/keys.h"

namespace trainledger::api {

inline constexpr size_t kMaxHeaderBytes = size_t{16} << 10U;
inline constexpr size_t kSmallBodyBytes = size_t{64} << 10U;
inline constexpr size_t kMaxConnections = 1000;
inline constexpr size_t kMaxLargeBodies = 16;                 // Being received or handled at one time.
inline constexpr size_t kPieceBytes = size_t{64} << 10U;      // About what a stream gives at a time.
inline constexpr size_t kMaxUnsentBytes = size_t{32} << 20U;  // Beyond it, readers that have stalled are cut off.
inline constexpr Millis kIoTimeout = 30 * kSecond;

struct Request {
  std::string method;
  std::string target;
  std::map<std::string, std::string> headers;  // By name in lower case.
  std::string body;

  bool over_tls = false;
  bool takes_later_answer = false;  // Whether its Response may have `later`.

  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct Response;
using Reply = std::function<void(Response)>;

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::map<std::string, std::string> headers;

  // Streams the rest of the body. It is called again once a piece has been sent, or `pause` after it gave an empty
  // one, until it gives nothing. A slow reader therefore costs no memory.
  std::function<std::optional<std::string>()> more;
  Millis pause = 50;

  // In place of all the above: starts work without waiting for it. That calls the Reply once, from any thread.
  std::function<void(Reply)> later;
};

Response error_response(const Error& error);

// Both are called from many threads.
class Handler {
 public:
  virtual ~Handler() = default;
  // Asked before the body is read.
  virtual size_t body_limit(const Request& request) const = 0;
  // Such a request is answered at once, also while every worker waits for something.
  virtual bool is_instant(const Request& request) const = 0;
  virtual Response handle(const Request& request) = 0;
};

class HttpServer {
 public:
  // Binds at once; port 0 picks a free one. Throws a Conflict if it cannot.
  // With `identity` it speaks TLS, and asks for the certificate at each connection.
  // A peer on loopback, whose bytes cross no network, may still speak plain HTTP. An empty `host` is every address.
  HttpServer(const std::string& host, uint16_t port, std::function<system::TlsIdentity()> identity = nullptr);
  ~HttpServer();

  uint16_t port() const;
  bool on_loopback() const;

  void start(Handler& handler);
  // Drops all connections, and waits for the handlers that are running.
  void stop();

 private:
  struct Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace trainledger::api
