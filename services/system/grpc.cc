#include "services/system/grpc.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <map>
#include <memory>
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::system {
namespace {

constexpr size_t kMaxMessageBytes = size_t{64} << 20U;
constexpr size_t kMaxConnections = 256;
constexpr uint32_t kMaxCalls = 16;
constexpr size_t kPrefixBytes = 5;  // Whether a message is compressed, and its length.
constexpr timeval kPatience = {.tv_sec = 10};

std::string framed(std::string_view message) {
  const uint32_t length = htonl(static_cast<uint32_t>(message.size()));
  return std::string(1, '\0').append(reinterpret_cast<const char*>(&length), sizeof length).append(message);
}

// nghttp2 copies them.
nghttp2_nv header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };  // NOLINT(*-const-cast)
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

File connect_to(const std::string& host, const std::string& port) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &wanted, &found); error != 0)
    throw Error(Code::kUnavailable, fmt::format("cannot find {}: {}", host, ::gai_strerror(error)));
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    File socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience);
    if (::connect(socket.get(), found->ai_addr, found->ai_addrlen) == 0) return socket;
  }
  throw Error(Code::kUnavailable, fmt::format("cannot connect to {}:{}: {}", host, port, std::strerror(errno)));
}

}  // namespace

// One HTTP/2 connection, of either side.
class Http2Session {
 public:
  struct Call {
    StringMap headers;  // Only those that gRPC needs.
    std::string received;
    std::string to_send;
    bool has_ended = false;

    bool has_plain_message() const { return received.size() >= kPrefixBytes && received.front() == '\0'; }
  };

  Http2Session(File socket, bool is_server) : socket_(std::move(socket)), is_server_(is_server) {
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      ::setsockopt(socket_.get(), SOL_SOCKET, option, &kPatience, sizeof kPatience);
    nghttp2_session_callbacks* callbacks = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session* made = nullptr;
    (is_server ? nghttp2_session_server_new : nghttp2_session_client_new)(&made, callbacks, this);
    nghttp2_session_callbacks_del(callbacks);
    session_.reset(made);
    if (made == nullptr) throw std::bad_alloc();
    const nghttp2_settings_entry limit = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxCalls};
    nghttp2_submit_settings(made, NGHTTP2_FLAG_NONE, &limit, 1);
  }
  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;

  int socket() const { return socket_.get(); }
  std::map<int32_t, Call>& calls() { return calls_; }

  // These two are false once the connection is of no more use.
  bool receive() {
    std::array<uint8_t, 16384> bytes{};
    const ssize_t count = ::recv(socket_.get(), bytes.data(), bytes.size(), 0);
    return count > 0 && nghttp2_session_mem_recv(session_.get(), bytes.data(), static_cast<size_t>(count)) == count;
  }
  bool flush() {
    const uint8_t* bytes = nullptr;
    for (ssize_t count = 0; (count = nghttp2_session_mem_send(session_.get(), &bytes)) != 0;) {
      if (count < 0 || ::send(socket_.get(), bytes, static_cast<size_t>(count), MSG_NOSIGNAL) != count) return false;
    }
    return true;
  }

  int32_t ask(const std::string& authority, const std::string& method, std::string_view request) {
    const std::array headers = {header(":method", "POST"),
                                header(":scheme", "http"),
                                header(":authority", authority),
                                header(":path", method),
                                header("content-type", "application/grpc"),
                                header("te", "trailers")};
    const nghttp2_data_provider body = {.read_callback = on_send};
    const int32_t id = nghttp2_submit_request(session_.get(), nullptr, headers.data(), headers.size(), &body, nullptr);
    calls_[id].to_send = framed(request);
    return id;
  }

  void answer(int32_t id, bool is_served) {
    const std::array headers = {header(":status", "200"), header("content-type", "application/grpc"),
                                header("grpc-status", /*unimplemented*/ "12")};
    const nghttp2_data_provider body = {.read_callback = on_send};
    calls_[id] = {.to_send = framed("")};
    nghttp2_submit_response(session_.get(), id, headers.data(), headers.size() - (is_served ? 1 : 0),
                            is_served ? &body : nullptr);
  }

 private:
  static Call& call_of(void* self, int32_t id) { return static_cast<Http2Session*>(self)->calls_[id]; }

  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                       const uint8_t* value, size_t value_size, uint8_t, void* self) {
    const std::string key(name, name + name_size);
    if (key == ":path" || key == "grpc-status" || key == "grpc-message")
      call_of(self, frame->hd.stream_id).headers[key].assign(value, value + value_size);
    return 0;
  }
  static int on_data(nghttp2_session*, uint8_t, int32_t id, const uint8_t* bytes, size_t size, void* self) {
    return call_of(self, id).received.append(bytes, bytes + size).size() > kMaxMessageBytes
               ? NGHTTP2_ERR_CALLBACK_FAILURE
               : 0;
  }
  static int on_frame(nghttp2_session*, const nghttp2_frame* frame, void* self) {
    if ((frame->hd.type == NGHTTP2_DATA || frame->hd.type == NGHTTP2_HEADERS) &&
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0)
      call_of(self, frame->hd.stream_id).has_ended = true;
    return 0;
  }
  static int on_close(nghttp2_session*, int32_t id, uint32_t, void* self) {
    call_of(self, id).has_ended = true;
    if (static_cast<Http2Session*>(self)->is_server_) static_cast<Http2Session*>(self)->calls_.erase(id);
    return 0;
  }
  static ssize_t on_send(nghttp2_session* session, int32_t id, uint8_t* into, size_t room, uint32_t* flags,
                         nghttp2_data_source*, void* self) {
    std::string& bytes = call_of(self, id).to_send;
    const size_t count = bytes.copy(reinterpret_cast<char*>(into), room);
    if (bytes.erase(0, count).empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (bytes.empty() && static_cast<Http2Session*>(self)->is_server_) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const nghttp2_nv status = header("grpc-status", "0");
      nghttp2_submit_trailer(session, id, &status, 1);
    }
    return static_cast<ssize_t>(count);
  }

  File socket_;
  bool is_server_;
  std::map<int32_t, Call> calls_;
  std::unique_ptr<nghttp2_session, decltype(&nghttp2_session_del)> session_{nullptr, nghttp2_session_del};
};

GrpcReceiver::GrpcReceiver(int port, std::string method, Handler handle)
    : listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      method_(std::move(method)),
      handle_(std::move(handle)) {
  const int on = 1;
  ::setsockopt(listener_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener_.get(), SOMAXCONN) != 0)
    throw Error(Code::kUnavailable, fmt::format("cannot listen on port {}: {}", port, std::strerror(errno)));
}

GrpcReceiver::~GrpcReceiver() = default;

void GrpcReceiver::serve(Millis wait) {
  std::vector<pollfd> sources;
  sources.reserve(connections_.size() + 1);
  for (const Http2Session& connection : connections_) sources.push_back({connection.socket(), POLLIN, 0});
  sources.push_back({listener_.get(), POLLIN, 0});
  ::poll(sources.data(), sources.size(), static_cast<int>(wait));
  auto source = sources.begin();
  connections_.remove_if([&](Http2Session& connection) {
    if ((source++)->revents == 0) return false;
    if (!connection.receive()) return true;
    for (auto& [id, call] : connection.calls()) {
      if (!call.has_ended) continue;
      const bool is_served = call.headers[":path"] == method_ && call.has_plain_message();
      if (is_served) handle_(std::string_view(call.received).substr(kPrefixBytes));
      connection.answer(id, is_served);
    }
    return !connection.flush();
  });
  File socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket) return;
  // Katib's client opens one for each report, and leaves the closing to its garbage collector.
  if (connections_.size() >= kMaxConnections) connections_.pop_front();
  connections_.emplace_back(std::move(socket), /*is_server=*/true).flush();
}

std::string grpc_call(const std::string& host, const std::string& port, const std::string& method,
                      std::string_view request) {
  Http2Session session(connect_to(host, port), /*is_server=*/false);
  Http2Session::Call& call = session.calls()[session.ask(host + ":" + port, method, request)];
  while (!call.has_ended && session.flush() && session.receive()) {
  }
  if (call.headers["grpc-status"] != "0" || !call.has_plain_message())
    throw Error(Code::kUnavailable, fmt::format("{}:{} did not answer {}: {}", host, port, method,
                                                or_else(call.headers["grpc-message"], "it may not be a gRPC server")));
  return call.received.substr(kPrefixBytes);
}

}  // namespace trainledger::system
