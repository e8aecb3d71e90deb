#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "services/model/time.h"

namespace trainledger::system {

struct HttpOptions {
  std::string url;  // Scheme, host, port and any path prefix.
  std::string ca;   // PEM. If set, nothing else is trusted.
  std::string certificate;
  std::string key;
  bool insecure = false;
  std::string server_name;  // To verify instead of the URL's host.
  std::string proxy;
  Millis idle_timeout = 30 * kSecond;

  bool operator==(const HttpOptions&) const = default;
};

struct HttpRequest {
  std::string method = "GET";
  std::string target;  // Path and query, encoded.
  std::string body;
  std::string content_type = "application/json";
  std::string token;
  std::map<std::string, std::string> headers;
};

struct HttpResponse {
  int status = 0;
  std::string body;
  Millis retry_after = 0;
  std::string challenge;  // WWW-Authenticate.
  std::string position;   // Trainledger-Position.

  bool ok() const { return status / 100 == 2; }
  // Throws the error that a failed response stands for, with the message of its Status object.
  [[noreturn]] void raise() const;
};

// What both clients do with a response. `next_block` is empty at the end of the body.
Millis retry_after_of(const std::string& header);
void deliver_body(HttpResponse& response, const std::function<std::string()>& next_block,
                  const std::function<bool(std::string_view)>& receive);
HttpResponse whole_response(const std::function<HttpResponse(const std::function<bool(std::string_view)>&)>& stream);

// The command line's client, and the one wrapper around cpprestsdk: no redirects, bounded buffering, errors that name
// the server. Of the options it takes the URL, the authority and the timeout. Thread-safe.
class HttpClient {
 public:
  explicit HttpClient(const HttpOptions& options);

  // Throws Unavailable if there is no whole response.
  HttpResponse send(const HttpRequest& request, const std::stop_token& stop = {}) const;

  // A successful response's body goes to `receive` as it arrives, until that returns false; the sender waits for it.
  // `receive` is first called with no bytes, once the headers are in.
  HttpResponse stream(const HttpRequest& request, const std::function<bool(std::string_view)>& receive,
                      const std::stop_token& stop = {}) const;

 private:
  struct Implementation;
  std::shared_ptr<Implementation> implementation_;
};

// "localhost", "127.x.y.z" or "[::1]", with or without a port.
bool is_loopback_host(std::string_view host);

std::string url_encode(std::string_view input);
std::optional<std::string> url_decode(std::string_view input);

// "?a=b&c=d", without the parameters whose value is empty.
std::string query_string(const std::map<std::string, std::string>& parameters);

}  // namespace trainledger::system
