#include "services/system/http_client.h"

// Boost 1.74 needs <utility> before asio in C++20.
#include <utility>

#define _TURN_OFF_PLATFORM_STRING  // NOLINT(bugprone-reserved-identifier): else cpprestsdk defines a macro named U.
#include <cpprest/http_client.h>
#include <cpprest/producerconsumerstream.h>
#include <fmt/core.h>
#include <pplx/threadpool.h>
#include <re2/re2.h>

#include <condition_variable>
#include <mutex>

#include "services/json/json.h"
#include "services/json/utf8.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/system/connection.h"
#include "services/system/socket_client.h"

namespace trainledger::system {
namespace {

namespace http = web::http;
namespace ssl = boost::asio::ssl;

constexpr size_t kMaxUnreadBytes = size_t{256} << 10U;
constexpr size_t kMaxBodyBytes = size_t{512} << 20U;
constexpr size_t kMaxRefusalBytes = size_t{64} << 10U;

void configure_tls(const HttpOptions& options, ssl::context& context) {
  if (!options.ca.empty()) {
    SSL_CTX_set_cert_store(context.native_handle(), X509_STORE_new());
    context.add_certificate_authority(boost::asio::buffer(options.ca));
  } else if (options.url.starts_with("https:")) {
    trust_system_authorities(context.native_handle());
  }
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context.native_handle()), X509_V_FLAG_PARTIAL_CHAIN);
}

http::client::http_client_config configuration(const HttpOptions& options) {
  // The default is 40 threads.
  [[maybe_unused]] static const bool kPoolStarted = (crossplat::threadpool::initialize_with_threads(6), true);
  http::client::http_client_config config;
  config.set_max_redirects(0);  // A redirect would take the token along.
  config.set_timeout(std::chrono::milliseconds(options.idle_timeout));
  if (options.url.starts_with("http:") && options.ca.empty()) return config;  // Starting OpenSSL takes a while.
  ssl::context trial(ssl::context::tls_client);
  configure_tls(options, trial);  // A bad certificate is reported now, and not on one of the library's threads.
  config.set_ssl_context_callback([options](ssl::context& context) { configure_tls(options, context); });
  return config;
}

// Carries a response's body from the library's threads to the reader, and holds them up while it is behind. The base
// only supplies what else a buffer must have: its own count of unread bytes is not safe between threads.
class Transfer final : public Concurrency::streams::details::basic_producer_consumer_buffer<uint8_t> {
 public:
  Transfer() : basic_producer_consumer_buffer(0) {}

  pplx::cancellation_token cancellation() const { return cancellation_.get_token(); }

  // Waits for what comes next; empty at the end. Throws if that end was a failure.
  std::string take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !unread_.empty() || failure_; });
    if (unread_.empty() && !failure_->empty()) throw std::runtime_error(*failure_);
    changed_.notify_all();
    return std::exchange(unread_, {});
  }

  // With an empty `failure` if all has arrived. Only the first end counts.
  void end(std::string failure) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::move(failure);
    changed_.notify_all();
  }

  bool has_ended() {
    const std::lock_guard lock(mutex_);
    return failure_.has_value();
  }

  void abandon() {
    end("the request was given up");
    cancellation_.cancel();
  }

 private:
  pplx::task<size_t> _putn(const uint8_t* bytes, size_t count) override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return unread_.size() < kMaxUnreadBytes || failure_; });
    if (!failure_) unread_.append(reinterpret_cast<const char*>(bytes), count);
    changed_.notify_all();
    return pplx::task_from_result(count);
  }

  pplx::cancellation_token_source cancellation_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string unread_;
  std::optional<std::string> failure_;
};

}  // namespace

struct HttpClient::Implementation {
  HttpOptions options;
  http::client::http_client client;

  static http::http_request build(const HttpRequest& request) {
    http::http_request built(request.method);
    built.set_request_uri(request.target);
    built.headers().add("User-Agent", "trainledger");
    if (!request.token.empty()) built.headers().add("Authorization", "Bearer " + request.token);
    for (const auto& [name, value] : request.headers) built.headers().add(name, value);
    if (!request.body.empty()) {
      built.set_body(std::vector<unsigned char>(request.body.begin(), request.body.end()));
      built.headers().set_content_type(request.content_type);
    }
    return built;
  }
};

HttpClient::HttpClient(const HttpOptions& options) try
    : implementation_(
          std::make_shared<Implementation>(Implementation{options, {options.url, configuration(options)}})) {
} catch (const std::exception& error) {
  throw Error(Code::kBadRequest,
              fmt::format("cannot use the server address {} or its certificates: {}", options.url, error.what()));
}

Millis retry_after_of(const std::string& header) {
  return std::clamp<int64_t>(parse_integer(header).value_or(0), 0, 600) * kSecond;
}

void deliver_body(HttpResponse& response, const std::function<std::string()>& next_block,
                  const std::function<bool(std::string_view)>& receive) {
  for (std::string block; response.ok() ? receive(block) : response.body.append(block).size() < kMaxRefusalBytes;) {
    block = next_block();
    if (block.empty()) return;
  }
}

HttpResponse whole_response(const std::function<HttpResponse(const std::function<bool(std::string_view)>&)>& stream) {
  std::string body;
  HttpResponse response = stream([&](std::string_view bytes) {
    if (body.append(bytes).size() > kMaxBodyBytes)
      throw Error(Code::kTooLarge, fmt::format("a response is larger than {} MiB", kMaxBodyBytes >> 20U));
    return true;
  });
  if (response.ok()) response.body = std::move(body);
  return response;
}

HttpResponse HttpClient::send(const HttpRequest& request, const std::stop_token& stop) const {
  return whole_response([&](const auto& receive) { return stream(request, receive, stop); });
}

HttpResponse HttpClient::stream(const HttpRequest& request, const std::function<bool(std::string_view)>& receive,
                                const std::stop_token& stop) const {
  // cpprestsdk looks an IPv6 address up with its brackets.
  if (contains(implementation_->options.url, "://["))
    return SocketClient(implementation_->options).stream(request, receive, stop);
  const auto transfer = std::make_shared<Transfer>();
  const std::stop_callback on_stop(stop, [&] { transfer->abandon(); });
  try {
    http::http_request built = Implementation::build(request);
    built.set_response_stream(Concurrency::streams::streambuf<uint8_t>(transfer).create_ostream());
    const http::http_response reply = implementation_->client.request(built, transfer->cancellation()).get();
    // The library aborts on a failed task that nobody looked at.
    reply.content_ready().then([transfer](const pplx::task<http::http_response>& content) {
      try {
        content.get();
        transfer->end("");
      } catch (const std::exception& error) {
        transfer->end(std::string("the connection was lost or timed out: ") + error.what());
      }
    });

    HttpResponse response{.status = reply.status_code()};
    if (const auto header = reply.headers().find("Retry-After"); header != reply.headers().end()) {
      response.retry_after = retry_after_of(header->second);
    }
    reply.headers().match("WWW-Authenticate", response.challenge);
    reply.headers().match("Trainledger-Position", response.position);
    deliver_body(response, [&] { return transfer->take(); }, receive);
    if (!transfer->has_ended()) transfer->abandon();
    return response;
  } catch (const Error&) {
    transfer->abandon();
    throw;
  } catch (const std::exception& error) {
    transfer->abandon();
    const bool tls = contains(error.what(), "SSL handshake");
    throw Error(Code::kUnavailable,
                fmt::format("cannot reach {}: {}{}", implementation_->options.url, error.what(),
                            tls ? " (is its certificate from the configured authority, and for this name?)" : ""));
  }
}

void HttpResponse::raise() const {
  const Json reply = Json::parse(body.substr(0, kMaxRefusalBytes), nullptr, /*allow_exceptions=*/false);
  throw Error(status >= 400 && status < 600 ? static_cast<Code>(status) : Code::kUnavailable,
              text_or(field(reply, "message"), fmt::format("HTTP {}: {}", status, shorten(trim(body), 200))));
}

bool is_loopback_host(std::string_view host) {
  static const RE2 kLoopback(R"((?i)(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?)");
  return RE2::FullMatch({host.data(), host.size()}, kLoopback);
}

std::string url_encode(std::string_view input) { return web::uri::encode_data_string(std::string(input)); }

std::optional<std::string> url_decode(std::string_view input) {
  try {
    return web::uri::decode(std::string(input));
  } catch (const web::uri_exception&) {
    return std::nullopt;
  }
}

std::string query_string(const std::map<std::string, std::string>& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters) {
    if (!value.empty()) query += (query.empty() ? "?" : "&") + name + "=" + url_encode(value);
  }
  return query;
}

}  // namespace trainledger::system
