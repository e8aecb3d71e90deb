#include "services/system/socket_client.h"

// Boost 1.74 needs <utility> before asio in C++20.
#include <utility>

#include <fmt/core.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <csignal>
#include <deque>
#include <mutex>

#include "services/json/json.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/system/connection.h"

namespace trainledger::system {
namespace {

namespace http = boost::beast::http;
using Receiver = std::function<bool(std::string_view)>;
using SteadyClock = std::chrono::steady_clock;

constexpr size_t kBlockBytes = size_t{16} << 10U;
constexpr size_t kMostGatheredBytes = size_t{256} << 10U;
constexpr size_t kMaxHeaderBytes = size_t{256} << 10U;
constexpr size_t kMaxIdleConnections = 16;
// Less than any server or balancer keeps an idle connection, so that none closes it as a request sets out.
constexpr auto kMaxIdleTime = std::chrono::seconds(20);

std::string wire_form(const HttpRequest& request, const Url& server) {
  auto headers = request.headers;
  headers.insert({{"Host", server.authority()}, {"User-Agent", "trainledger"}});
  if (!request.token.empty()) headers["Authorization"] = "Bearer " + request.token;
  if (request.method != "GET" || !request.body.empty()) headers["Content-Length"] = std::to_string(request.body.size());
  if (!request.body.empty()) headers["Content-Type"] = request.content_type;
  std::string wire;
  const auto add_line = [&](const std::string& line) {
    if (line.find_first_of("\r\n") != std::string::npos)
      throw Error(Code::kBadRequest, "a path, token or header must not hold a line break");
    wire += line + "\r\n";
  };
  add_line(fmt::format("{} {}{} HTTP/1.1", request.method, server.path, request.target));
  for (const auto& [name, value] : headers) add_line(fmt::format("{}: {}", name, value));
  return wire + "\r\n" + request.body;
}

// One response, as it comes in.
class Reading {
 public:
  explicit Reading(Connection& connection) : connection_(connection) {
    parser_.header_limit(kMaxHeaderBytes);
    parser_.body_limit(UINT64_MAX);
    parser_.eager(true);
  }

  HttpResponse head() {
    while (!parser_.is_header_done()) read_more();
    const auto header = [&](const char* name) { return std::string(parser_.get()[name]); };
    return {.status = static_cast<int>(parser_.get().result_int()),
            .retry_after = retry_after_of(header("Retry-After")),
            .challenge = header("WWW-Authenticate"),
            .position = header("Trainledger-Position")};
  }

  // All that has arrived, within a limit; empty at the end. A read gives one TLS record, which is one event of a watch,
  // and a receiver that waits for a commit after each would fall ever further behind.
  std::string next_block() {
    std::string& body = parser_.get().body();
    if (failure_) std::rethrow_exception(failure_);
    while (body.empty() && !parser_.is_done()) read_more();
    gather();
    return std::exchange(body, {});
  }

  std::string arrived() {
    std::string& body = parser_.get().body();
    if (failure_) std::rethrow_exception(failure_);
    gather();
    unparsed_.shrink_to_fit();
    return std::exchange(body, {});
  }

  bool has_ended() const { return parser_.is_done() && parser_.get().body().empty(); }
  bool leaves_connection_usable() const { return parser_.is_done() && parser_.keep_alive() && unparsed_.empty(); }

 private:
  void gather() {
    try {
      while (parser_.get().body().size() < kMostGatheredBytes && !parser_.is_done() && !connection_.is_idle())
        read_more();
    } catch (const std::runtime_error&) {
      failure_ = std::current_exception();  // What came before it is given first.
    }
  }

  void read_more() {
    std::array<char, kBlockBytes> block;  // NOLINT(*-member-init): it is only read as far as it is filled.
    const size_t count = connection_.read(block.data(), block.size());
    unparsed_.append(block.data(), count);
    boost::system::error_code error;
    if (count == 0) {
      if (!parser_.is_header_done()) throw std::runtime_error("the connection was closed before an answer");
      parser_.put_eof(error);
    }
    while (!error && !unparsed_.empty() && !parser_.is_done())
      unparsed_.erase(0, parser_.put(boost::asio::buffer(unparsed_), error));
    if (unparsed_.size() > kMaxHeaderBytes) error = http::error::header_limit;
    if (error && error != http::error::need_more)
      throw std::runtime_error("the connection was lost or garbled: " + error.message());
  }

  Connection& connection_;
  http::response_parser<http::string_body> parser_;
  std::string unparsed_;
  std::exception_ptr failure_;
};

class OpenReading final : public OpenResponse {
 public:
  explicit OpenReading(std::unique_ptr<Connection> made) : connection(std::move(made)), reading(*connection) {}

  int descriptor() const override { return connection->descriptor(); }
  std::string take() override { return reading.arrived(); }
  bool has_ended() const override { return reading.has_ended(); }

  std::unique_ptr<Connection> connection;
  Reading reading;
};

}  // namespace

class SocketClient::Pool {
 public:
  explicit Pool(const HttpOptions& given)
      : options(given), server(given.url), tls_(server.scheme == "https" ? tls_context(given) : nullptr) {
    if (!options.proxy.empty()) Url{options.proxy};  // NOLINT(bugprone-unused-raii): it throws what is wrong.
    std::signal(SIGPIPE, SIG_IGN);                   // OpenSSL writes to its sockets without MSG_NOSIGNAL.
  }

  std::unique_ptr<Connection> connect(const std::stop_token& stop) const {
    return std::make_unique<Connection>(options, tls_, stop);
  }

  // nullptr if there is none.
  std::unique_ptr<Connection> take_idle() {
    const std::lock_guard lock(mutex_);
    while (!idle_.empty()) {
      auto [connection, since] = std::move(idle_.back());
      idle_.pop_back();
      if (SteadyClock::now() - since < kMaxIdleTime && connection->is_idle()) return std::move(connection);
    }
    return nullptr;
  }

  void keep(std::unique_ptr<Connection> connection) {
    const std::lock_guard lock(mutex_);
    idle_.emplace_back(std::move(connection), SteadyClock::now());
    if (idle_.size() > kMaxIdleConnections) idle_.pop_front();
  }

  // `answered` tells whether a failure came after the response's head.
  HttpResponse exchange(std::unique_ptr<Connection> connection, const std::string& request, const Receiver& receive,
                        const std::stop_token& stop, bool& answered) {
    Reading reading(*connection);
    HttpResponse response;
    {
      const std::stop_callback on_stop(stop, [&] { connection->interrupt(); });
      connection->write(request);
      response = reading.head();
      answered = true;
      deliver_body(response, [&] { return reading.next_block(); }, receive);
    }
    if (reading.leaves_connection_usable() && !stop.stop_requested()) keep(std::move(connection));
    return response;
  }

  const HttpOptions options;
  const Url server;

 private:
  TlsContext tls_;
  std::mutex mutex_;
  std::deque<std::pair<std::unique_ptr<Connection>, SteadyClock::time_point>> idle_;
};

SocketClient::SocketClient(const HttpOptions& options) try : pool_(std::make_shared<Pool>(options)) {
} catch (const std::exception& error) {
  throw Error(Code::kBadRequest,
              fmt::format("cannot use the server address {} or its certificates: {}", options.url, error.what()));
}

HttpResponse SocketClient::send(const HttpRequest& request, const std::stop_token& stop) const {
  return whole_response([&](const Receiver& receive) { return stream(request, receive, stop); });
}

HttpResponse SocketClient::open(const HttpRequest& request, std::unique_ptr<OpenResponse>& body,
                                const std::stop_token& stop) const {
  // The rest of a TLS record that has begun is all that `take` may wait for.
  constexpr Millis kRecordTimeout = 2 * kSecond;
  const std::string wire = wire_form(request, pool_->server);
  try {
    auto opened = std::make_unique<OpenReading>(pool_->connect(stop));
    const std::stop_callback on_stop(stop, [connection = opened->connection.get()] { connection->interrupt(); });
    opened->connection->write(wire);
    HttpResponse response = opened->reading.head();
    if (!response.ok()) {
      deliver_body(response, [&] { return opened->reading.next_block(); }, {});
      return response;
    }
    opened->connection->set_timeout(kRecordTimeout);
    body = std::move(opened);
    return response;
  } catch (const std::exception& error) {
    throw Error(Code::kUnavailable, fmt::format("cannot reach {}: {}", pool_->options.url, error.what()));
  }
}

HttpResponse SocketClient::stream(const HttpRequest& request, const Receiver& receive,
                                  const std::stop_token& stop) const {
  const std::string wire = wire_form(request, pool_->server);
  for (auto idle = pool_->take_idle();;) {
    const bool reused = idle != nullptr;
    const auto began = SteadyClock::now();
    bool answered = false;
    try {
      return pool_->exchange(reused ? std::exchange(idle, nullptr) : pool_->connect(stop), wire, receive, stop,
                             answered);
    } catch (const Error&) {
      throw;
    } catch (const std::exception& error) {
      // The server may have closed it just then. Only a read is safe to send again.
      const bool timed_out = SteadyClock::now() - began >= std::chrono::milliseconds(pool_->options.idle_timeout);
      if (reused && !answered && !timed_out && request.method == "GET" && !stop.stop_requested()) continue;
      throw Error(Code::kUnavailable, fmt::format("cannot reach {}: {}", pool_->options.url,
                                                  stop.stop_requested() ? "the request was given up" : error.what()));
    }
  }
}

}  // namespace trainledger::system
