#include "api/http_server.h"

// Boost 1.74 needs <utility> before asio in C++20.
#include <utility>

#include <fmt/core.h>
#include <sys/resource.h>

#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <list>
#include <thread>

#include "services/json/error_status.h"
#include "services/model/strings.h"

namespace trainledger::api {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;
using std::chrono::milliseconds;

// Handlers block on the store, so there are more workers than cores.
constexpr size_t kWorkers = 16;
constexpr Millis kLinger = 2 * kSecond;

// Streams have threads of their own that give way to all others, so that no number of them delays a request.
constexpr size_t kStreamers = 4;
constexpr int kStreamerNiceness = 15;
// The kernel would otherwise take megabytes for a reader that has stalled.
constexpr int kStreamBufferBytes = 128 << 10;
constexpr auto kStalledAfter = std::chrono::seconds(1);

// Bytes that a connection is writing.
struct Unsent {
  beast::tcp_stream* stream;
  size_t bytes;
  std::chrono::steady_clock::time_point since;
};

struct Shared {
  Handler* handler = nullptr;
  std::atomic<size_t> connections = 0;
  std::atomic<size_t> large_bodies = 0;
  asio::thread_pool* workers = nullptr;
  asio::thread_pool* streamers = nullptr;
  std::list<Unsent> unsent;  // Oldest first. Both belong to the I/O thread.
  size_t unsent_bytes = 0;

  void cut_off_stalled_readers() {
    const auto stalled_since = std::chrono::steady_clock::now() - kStalledAfter;
    for (auto next = unsent.begin();
         unsent_bytes > kMaxUnsentBytes && next != unsent.end() && next->since < stalled_since; ++next) {
      unsent_bytes -= std::exchange(next->bytes, 0);
      next->stream->close();
    }
  }
};

// Counts one use of something limited for as long as it lives.
class Ticket {
 public:
  explicit Ticket(std::atomic<size_t>& count) : count_(count), number_(++count) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() { --count_; }
  size_t number() const { return number_; }

 private:
  std::atomic<size_t>& count_;
  size_t number_;
};

// One connection. Its functions run on the I/O thread, apart from the work that `offload` is given.
class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(tcp::socket socket, Shared& shared)
      : stream_(std::move(socket)), timer_(stream_.get_executor()), shared_(shared), ticket_(shared.connections) {}

  void start_tls(asio::ssl::context& context) {
    if (ticket_.number() > kMaxConnections) return;
    tls_.emplace(stream_, context);
    timer_.expires_after(milliseconds(kIoTimeout));
    timer_.async_wait(then(&Session::on_silence));
    stream_.socket().async_wait(tcp::socket::wait_read, then(&Session::on_first_byte));
  }

  void start() {
    if (ticket_.number() > kMaxConnections)
      return refuse(Code::kTooManyRequests, fmt::format("more than {} connections are open", kMaxConnections));
    read_header();
  }

 private:
  using Step = void (Session::*)(beast::error_code);

  // One handler type for every operation keeps this file's compile time down.
  struct Then {
    std::shared_ptr<Session> self;
    Step step;
    void operator()(beast::error_code error, size_t = 0) const { (self.get()->*step)(error); }
  };
  Then then(Step step) { return {shared_from_this(), step}; }

  template <class Operation>
  void on_stream(Operation operation) {
    tls_ ? operation(*tls_) : operation(stream_);
  }

  void on_silence(beast::error_code error) {
    if (!error) stream_.close();
  }

  void on_first_byte(beast::error_code error) {
    constexpr char kTlsHandshake = 0x16;
    timer_.cancel();
    char first = 0;
    if (error || ::recv(stream_.socket().native_handle(), &first, 1, MSG_PEEK | MSG_DONTWAIT) != 1) return;
    stream_.expires_after(milliseconds(kIoTimeout));
    if (first == kTlsHandshake)
      return tls_->async_handshake(asio::ssl::stream_base::server, then(&Session::on_handshake));

    tls_.reset();
    asio::ip::address peer = stream_.socket().remote_endpoint(error).address();
    if (peer.is_v6() && peer.to_v6().is_v4_mapped())
      peer = asio::ip::make_address_v4(asio::ip::v4_mapped, peer.to_v6());
    peer.is_loopback() ? read_header() : refuse(Code::kBadRequest, "this service speaks TLS; use https://");
  }

  void on_handshake(beast::error_code error) {
    if (!error) read_header();
  }

  void offload(asio::thread_pool& pool, std::function<void()> work, Step next) {
    asio::post(pool, [self = shared_from_this(), work = std::move(work), next]() mutable {
      work();
      const auto executor = self->stream_.get_executor();
      asio::post(executor, [self = std::move(self), next] { (self.get()->*next)({}); });
    });
  }

  void read_header() {
    request_ = {.over_tls = tls_.has_value(), .takes_later_answer = true};
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(std::numeric_limits<uint64_t>::max());
    stream_.expires_after(milliseconds(kIoTimeout));
    on_stream([this](auto& stream) { http::async_read_header(stream, buffer_, *parser_, then(&Session::on_header)); });
  }

  void on_header(beast::error_code error) {
    if (error) return on_bad_request(error);
    const auto& message = parser_->get();
    request_.method = std::string(message.method_string());
    request_.target = std::string(message.target());
    size_t header_bytes = request_.target.size();
    for (const auto& header : message) {
      request_.headers[lower(std::string(header.name_string()))] = std::string(header.value());
      header_bytes += header.name_string().size() + header.value().size() + 4;
    }
    if (header_bytes > kMaxHeaderBytes) return on_bad_request(http::error::header_limit);
    keep_alive_ = message.keep_alive();
    chunked_ = message.version() >= 11;

    body_limit_ = shared_.handler->body_limit(request_);
    const uint64_t length = parser_->content_length().value_or(parser_->chunked() ? body_limit_ : 0);
    if (length > body_limit_) return on_bad_request(http::error::body_limit);
    if (parser_->is_done()) return on_body({});
    if (length > kSmallBodyBytes && large_body_.emplace(shared_.large_bodies).number() > kMaxLargeBodies) {
      return refuse(Code::kTooManyRequests, "too many large requests are under way; try again");
    }
    parser_->body_limit(body_limit_);
    if (lower(request_.header("expect")) == "100-continue")
      return send("HTTP/1.1 100 Continue\r\n\r\n", &Session::read_body);
    read_body({});
  }

  void read_body(beast::error_code error) {
    if (!error)
      on_stream([this](auto& stream) { http::async_read(stream, buffer_, *parser_, then(&Session::on_body)); });
  }

  void on_body(beast::error_code error) {
    if (error) return on_bad_request(error);
    request_.body = std::move(parser_->get().body());
    const auto handle = [this] { response_ = shared_.handler->handle(request_); };
    if (!shared_.handler->is_instant(request_)) return offload(*shared_.workers, handle, &Session::respond);
    handle();
    respond({});
  }

  void on_bad_request(beast::error_code error) {
    if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      refuse(Code::kHeadersTooLarge,
             fmt::format("the request's headers are larger than {} KiB", kMaxHeaderBytes >> 10U));
    } else if (error == http::error::body_limit) {
      refuse(Code::kTooLarge, fmt::format("the request's body is larger than {} KiB", body_limit_ >> 10U));
    } else if (error.category() == make_error_code(http::error::bad_method).category() &&
               error != http::error::end_of_stream) {
      refuse(Code::kBadRequest, "not a valid HTTP request: " + error.message());
    }
  }

  void refuse(Code code, const std::string& message) {
    keep_alive_ = false;
    response_ = error_response(Error(code, message));
    respond({});
  }

  void await_answer() {
    std::exchange(response_.later, nullptr)([self = shared_from_this()](Response response) mutable {
      const auto executor = self->stream_.get_executor();
      asio::post(executor, [self = std::move(self), response = std::move(response)]() mutable {
        self->response_ = std::move(response);
        self->respond({});
      });
    });
  }

  void respond(beast::error_code) {
    if (response_.later) return await_answer();
    large_body_.reset();
    if (response_.more) keep_alive_ = false;
    const auto reason = http::obsolete_reason(static_cast<http::status>(response_.status));
    std::string head = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nX-Content-Type-Options: nosniff\r\n"
        "Cross-Origin-Resource-Policy: same-origin\r\nConnection: {}\r\n",
        response_.status, std::string(reason), response_.content_type, keep_alive_ ? "keep-alive" : "close");
    for (const auto& [name, value] : response_.headers) head += fmt::format("{}: {}\r\n", name, value);
    if (!response_.more) head += fmt::format("Content-Length: {}\r\n", response_.body.size());
    if (response_.more && chunked_) head += "Transfer-Encoding: chunked\r\n";
    head += "\r\n";
    if (request_.method == "HEAD") return send(std::move(head), &Session::on_sent);
    const std::string body = std::move(response_.body);
    if (!response_.more) return send(head + body, &Session::on_sent);
    ::setsockopt(stream_.socket().native_handle(), SOL_SOCKET, SO_SNDBUF, &kStreamBufferBytes,
                 sizeof kStreamBufferBytes);
    send(head + (body.empty() ? "" : framed(body)), &Session::pull);
  }

  std::string framed(const std::string& piece) const {
    return chunked_ ? fmt::format("{:x}\r\n{}\r\n", piece.size(), piece) : piece;
  }

  void pull(beast::error_code error) {
    char byte = 0;
    const bool reader_left = ::recv(stream_.socket().native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
    if (error || reader_left) return;
    offload(
        *shared_.streamers,
        [this] {
          [[maybe_unused]] thread_local const int kNiced = ::setpriority(PRIO_PROCESS, ::gettid(), kStreamerNiceness);
          try {
            piece_ = response_.more();
          } catch (const std::exception&) {
            broken_ = true;  // Closing without the last chunk tells the reader that the body is incomplete.
          }
        },
        &Session::on_piece);
  }

  void on_piece(beast::error_code) {
    if (broken_) return;
    if (!piece_) return send(framed(""), &Session::on_sent);
    if (!piece_->empty()) return send(framed(*std::exchange(piece_, std::nullopt)), &Session::pull);
    timer_.expires_after(milliseconds(response_.pause));
    timer_.async_wait(then(&Session::pull));
  }

  void send(std::string bytes, Step next) {
    outgoing_ = std::move(bytes);
    stream_.expires_after(milliseconds(kIoTimeout));
    after_sending_ = next;
    shared_.unsent_bytes += outgoing_.size();
    unsent_ =
        shared_.unsent.insert(shared_.unsent.end(), {&stream_, outgoing_.size(), std::chrono::steady_clock::now()});
    if (shared_.unsent_bytes > kMaxUnsentBytes) shared_.cut_off_stalled_readers();
    on_stream([&](auto& stream) { asio::async_write(stream, asio::buffer(outgoing_), then(&Session::on_written)); });
  }

  void on_written(beast::error_code error) {
    shared_.unsent_bytes -= unsent_->bytes;
    shared_.unsent.erase(unsent_);
    std::string().swap(outgoing_);
    (this->*after_sending_)(error);
  }

  void on_sent(beast::error_code error) {
    response_ = {};
    if (error) return;
    if (keep_alive_) return read_header();
    // Closing with unread input would reset the connection before the client has read the answer.
    ::shutdown(stream_.socket().native_handle(), SHUT_WR);
    stream_.expires_after(milliseconds(kLinger));
    discard_input({});
  }

  void discard_input(beast::error_code error) {
    buffer_.clear();
    if (!error) stream_.async_read_some(buffer_.prepare(kMaxHeaderBytes), then(&Session::discard_input));
  }

  beast::tcp_stream stream_;
  std::optional<asio::ssl::stream<beast::tcp_stream&>> tls_;
  asio::steady_timer timer_;
  Shared& shared_;
  Ticket ticket_;
  std::optional<Ticket> large_body_;
  beast::flat_buffer buffer_{2 * kSmallBodyBytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  size_t body_limit_ = 0;
  bool keep_alive_ = false;
  bool chunked_ = true;
  bool broken_ = false;
  Request request_;
  Response response_;
  std::optional<std::string> piece_;
  std::string outgoing_;
  std::list<Unsent>::iterator unsent_;
  Step after_sending_ = nullptr;
};

}  // namespace

struct HttpServer::Implementation {
  Shared shared;
  asio::io_context io{1};
  tcp::acceptor acceptor{io};
  asio::steady_timer retry{io};
  tcp::endpoint endpoint;
  std::optional<asio::thread_pool> workers;
  std::optional<asio::thread_pool> streamers;
  std::thread thread;

  std::function<system::TlsIdentity()> identity;
  system::TlsIdentity served;
  std::optional<asio::ssl::context> tls;

  // A connection keeps what it needs of a context that is replaced.
  asio::ssl::context& tls_context() {
    if (system::TlsIdentity current = identity(); current != served) {
      asio::ssl::context context(asio::ssl::context::tls_server);
      SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
      beast::error_code unusable;
      unusable = context.use_certificate_chain(asio::buffer(current.certificate), unusable);
      if (!unusable) unusable = context.use_private_key(asio::buffer(current.key), asio::ssl::context::pem, unusable);
      if (unusable && !tls) throw Error(Code::kBadRequest, "the TLS certificate cannot be used: " + unusable.message());
      if (!unusable) tls.emplace(std::move(context));
      served = std::move(current);
    }
    return *tls;
  }

  void accept() {
    acceptor.async_accept([this](beast::error_code error, tcp::socket socket) {
      if (error) {  // Out of file descriptors, most likely.
        retry.expires_after(milliseconds(100));
        return retry.async_wait([this](beast::error_code) { accept(); });
      }
      beast::error_code ignored;
      ignored = socket.set_option(tcp::no_delay(true), ignored);
      const auto session = std::make_shared<Session>(std::move(socket), shared);
      identity ? session->start_tls(tls_context()) : session->start();
      accept();
    });
  }
};

Response error_response(const Error& error) {
  Response response{static_cast<int>(error.code()), dump(status_of(error))};

  if (error.code() == Code::kTooManyRequests || error.code() == Code::kUnavailable)
    response.headers["Retry-After"] = "1";
  return response;
}

HttpServer::HttpServer(const std::string& host, uint16_t port, std::function<system::TlsIdentity()> identity)
    : implementation_(std::make_unique<Implementation>()) {
  implementation_->identity = std::move(identity);
  if (implementation_->identity) implementation_->tls_context();
  beast::error_code unreadable;
  tcp::acceptor& acceptor = implementation_->acceptor;
  const bool has_ipv6 = !acceptor.open(tcp::v6(), unreadable);
  acceptor.close();
  const std::string every_address = has_ipv6 ? "::" : "0.0.0.0";
  const auto address = asio::ip::make_address(host == "localhost" ? "127.0.0.1"
                                              : host.empty()      ? every_address
                                                                  : host,
                                              unreadable);
  if (unreadable)
    throw Error(Code::kBadRequest, fmt::format("cannot listen on \"{}\": give an IP address or localhost", host));
  try {
    const tcp::endpoint wanted(address, port);
    acceptor.open(wanted.protocol());
    acceptor.set_option(tcp::acceptor::reuse_address(true));
    if (address.is_v6()) acceptor.set_option(asio::ip::v6_only(false));
    acceptor.bind(wanted);
    acceptor.listen();
    implementation_->endpoint = acceptor.local_endpoint();
  } catch (const boost::system::system_error& error) {
    throw Error(Code::kConflict, fmt::format("cannot listen on {}:{}: {}; choose another port, or 0 for a free one",
                                             host, port, error.code().message()));
  }
}

HttpServer::~HttpServer() { stop(); }

uint16_t HttpServer::port() const { return implementation_->endpoint.port(); }

bool HttpServer::on_loopback() const { return implementation_->endpoint.address().is_loopback(); }

void HttpServer::start(Handler& handler) {
  Implementation& server = *implementation_;
  server.shared.handler = &handler;
  server.shared.workers = &server.workers.emplace(kWorkers);
  server.shared.streamers = &server.streamers.emplace(kStreamers);
  server.accept();
  server.thread = std::thread([&server] { server.io.run(); });
}

void HttpServer::stop() {
  Implementation& server = *implementation_;
  if (!server.thread.joinable()) return;
  server.io.stop();
  server.thread.join();
  server.workers.reset();
  server.streamers.reset();
}

}  // namespace trainledger::api
