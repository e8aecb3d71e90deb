#include "services/system/connection.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <re2/re2.h>

#include <cstring>

#include "services/json/utf8.h"
#include "services/model/strings.h"
#include "services/system/crypto.h"

namespace trainledger::system {
namespace {

constexpr Millis kConnectTimeout = 10 * kSecond;
constexpr size_t kMaxTunnelReplyBytes = size_t{16} << 10U;

[[noreturn]] void fail_with_cause(const std::string& what) {
  const int cause = errno;
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  throw std::runtime_error(what + ": " +
                           (reason != nullptr                         ? reason
                            : cause == EAGAIN || cause == EINPROGRESS ? "timed out"
                            : cause == 0                              ? "closed by the other end"
                                                                      : std::strerror(cause)));
}

// A socket that has a timeout is not resumed after a signal, such as that which lets a stopped process go on.
int uninterrupted(const std::function<int()>& call) {
  for (;;) {
    errno = 0;
    ERR_clear_error();
    if (const int result = call(); result > 0 || errno != EINTR) return result;
  }
}

void set_socket_timeout(int socket, Millis timeout) {
  const timeval time{timeout / kSecond, timeout % kSecond * 1000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) ::setsockopt(socket, SOL_SOCKET, option, &time, sizeof time);
}

// Calls `use` for each certificate in the text; false if there is none, or one cannot be used.
bool for_each_certificate(const std::string& pem, const std::function<bool(X509*, bool first)>& use) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                         BIO_free);
  for (bool first = true;; first = false) {
    const std::unique_ptr<X509, decltype(&X509_free)> next(PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr),
                                                           X509_free);
    if (!next) return !first;
    X509_check_purpose(next.get(), -1, 0);  // Fills its cache now, before threads share it.
    if (!use(next.get(), first)) return false;
  }
}

std::string counted(const std::string& bytes) {
  if (bytes.size() > 255) throw std::runtime_error("a name or password is too long for a SOCKS proxy");
  return static_cast<char>(bytes.size()) + bytes;
}

}  // namespace

Url::Url(const std::string& url) {
  static const RE2 kUrl(
      R"((?:(\w+)://)?(?:([^:@/]*)(?::([^/]*))?@)?(?:\[([^\]]+)\]|([^:/\[\s]+))(?::(\d{1,5}))?(/\S*?)?/?)");
  std::string address, digits;
  if (!RE2::FullMatch(url, kUrl, &scheme, &user, &password, &address, &host, &digits, &path) ||
      parse_integer(digits).value_or(0) > UINT16_MAX)
    throw std::runtime_error("it or its proxy is not a URL");
  scheme = scheme.empty() ? "http" : lower(scheme);
  if (scheme == "socks5h") scheme = "socks5";
  if (scheme != "http" && scheme != "https" && scheme != "socks5")
    throw std::runtime_error(scheme + ":// is not supported; a proxy is http://, https:// or socks5://");
  if (path == "/") path.clear();
  host += address;
  user = url_decode(user).value_or(user);
  password = url_decode(password).value_or(password);
  port = static_cast<uint16_t>(parse_integer(digits).value_or(scheme == "https" ? 443 : scheme == "http" ? 80 : 1080));
}

std::string Url::authority() const { return fmt::format("{}:{}", contains(host, ":") ? "[" + host + "]" : host, port); }

void trust_system_authorities(SSL_CTX* tls) {
  SSL_CTX_set_default_verify_paths(tls);
  std::error_code unreadable;
  if (!environment_variable("SSL_CERT_FILE").empty() || !environment_variable("SSL_CERT_DIR").empty() ||
      std::filesystem::exists(X509_get_default_cert_dir(), unreadable))
    return;
  for (const char* file :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (std::filesystem::exists(file, unreadable)) SSL_CTX_load_verify_file(tls, file);
  }
}

TlsContext tls_context(const HttpOptions& options) {
  TlsContext context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* tls = context.get();
  SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
  SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);  // HTTP knows whether a response is whole.
  SSL_CTX_set_verify(tls, options.insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nullptr);
  X509_STORE* trusted = SSL_CTX_get_cert_store(tls);
  X509_STORE_set_flags(trusted, X509_V_FLAG_PARTIAL_CHAIN);  // The authority may be an intermediate.
  if (options.ca.empty()) {
    trust_system_authorities(tls);
  } else if (!for_each_certificate(options.ca,
                                   [&](X509* one, bool) { return X509_STORE_add_cert(trusted, one) == 1; })) {
    fail_with_cause("the authority is not a certificate in PEM");
  }
  if (options.certificate.empty()) return context;

  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(options.key.data(), static_cast<int>(options.key.size())), BIO_free);
  std::array<char, 1> no_password{};
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, no_password.data()), EVP_PKEY_free);
  const auto present = [&](X509* one, bool first) {
    return (first ? SSL_CTX_use_certificate(tls, one) : SSL_CTX_add1_chain_cert(tls, one)) == 1;
  };
  if (!key || !for_each_certificate(options.certificate, present) || SSL_CTX_use_PrivateKey(tls, key.get()) != 1)
    fail_with_cause("the client certificate and its key");
  return context;
}

Connection::Connection(const HttpOptions& options, const TlsContext& tls, const std::stop_token& stop)
    : layers_(nullptr, BIO_free_all) {
  const Url server(options.url);
  const Url peer = options.proxy.empty() ? server : Url(options.proxy);
  connect(peer, std::min(options.idle_timeout, kConnectTimeout), stop);
  const std::stop_callback on_stop(stop, [this] { interrupt(); });
  set_socket_timeout(socket_.get(), options.idle_timeout);
  layers_.reset(BIO_new_socket(socket_.get(), BIO_NOCLOSE));
  if (!options.proxy.empty()) {
    if (peer.scheme == "https") {
      // A proxy is vouched for by the cluster's authority, as in kubectl, or by the system's. It is not told who we
      // are.
      const TlsContext anonymous = tls_context({.ca = options.ca, .insecure = options.insecure});
      trust_system_authorities(anonymous.get());
      start_tls(anonymous, peer.host);
    }
    peer.scheme == "socks5" ? tunnel_by_socks(peer, server) : tunnel_by_http(peer, server);
  }
  if (server.scheme == "https") start_tls(tls, options.server_name.empty() ? server.host : options.server_name);
}

void Connection::connect(const Url& peer, Millis timeout, const std::stop_token& stop) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(peer.host.c_str(), std::to_string(peer.port).c_str(), &hints, &found); error != 0)
    throw std::runtime_error(fmt::format("{}: {}", peer.host, ::gai_strerror(error)));
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> addresses(found, ::freeaddrinfo);
  ERR_clear_error();
  for (; found != nullptr; found = found->ai_next) {
    socket_ = File(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!socket_) continue;
    const int on = 1;
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    set_socket_timeout(socket_.get(), timeout);
    const std::stop_callback on_stop(stop, [this] { interrupt(); });
    if (stop.stop_requested()) throw std::runtime_error("the request was given up");
    if (uninterrupted([&] { return ::connect(socket_.get(), found->ai_addr, found->ai_addrlen); }) == 0 ||
        errno == EISCONN)
      return;
  }
  fail_with_cause("failed to connect to " + peer.authority());
}

void Connection::start_tls(const TlsContext& tls, const std::string& host) {
  BIO* layer = BIO_new_ssl(tls.get(), /*client=*/1);
  layers_.reset(BIO_push(layer, layers_.release()));
  SSL* session = nullptr;
  BIO_get_ssl(layer, &session);
  SSL_set_quiet_shutdown(session, 1);  // A farewell could wait for a peer that has stalled.
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
    SSL_set_tlsext_host_name(session, host.c_str());
    SSL_set1_host(session, host.c_str());
  }
  if (uninterrupted([&] { return static_cast<int>(BIO_do_handshake(layer)); }) == 1) return;
  if (const long verdict = SSL_get_verify_result(session);
      verdict != X509_V_OK && SSL_get_verify_mode(session) != SSL_VERIFY_NONE) {
    throw std::runtime_error(
        fmt::format("SSL handshake with {}: {} (is its certificate from the configured authority, and for this name?)",
                    host, X509_verify_cert_error_string(verdict)));
  }
  fail_with_cause(ERR_peek_error() != 0 ? "SSL handshake with " + host : "no answer from " + host);
}

void Connection::tunnel_by_http(const Url& proxy, const Url& server) {
  const std::string credentials =
      proxy.user.empty() ? ""
                         : "Proxy-Authorization: Basic " + base64_encode(proxy.user + ":" + proxy.password) + "\r\n";
  write(fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", server.authority(), credentials));
  // Byte by byte, since what follows is the server's.
  std::string reply;
  while (!reply.ends_with("\r\n\r\n") && reply.size() < kMaxTunnelReplyBytes) reply += read_exactly(1);
  static const RE2 kOpen(R"(^HTTP/1\.\d 2\d\d)");
  if (!RE2::PartialMatch(reply, kOpen))
    throw std::runtime_error("the proxy answered " + shorten(reply.substr(0, reply.find('\r')), 100));
}

// RFC 1928, and RFC 1929 for a password. The proxy looks the name up.
void Connection::tunnel_by_socks(const Url& proxy, const Url& server) {
  constexpr char kVersion = 5, kAnonymous = 0, kPassword = 2, kConnect = 1, kIpv4 = 1, kName = 3, kIpv6 = 4;
  write(kVersion + counted(proxy.user.empty() ? std::string{kAnonymous} : std::string{kAnonymous, kPassword}));
  char method = read_exactly(2).back();
  if (method == kPassword) {
    write('\1' + counted(proxy.user) + counted(proxy.password));
    method = read_exactly(2).back();
  }
  if (method != kAnonymous) throw std::runtime_error("the SOCKS proxy wants another user and password");

  std::string address(16, '\0');
  address = ::inet_pton(AF_INET, server.host.c_str(), address.data()) == 1    ? kIpv4 + address.substr(0, 4)
            : ::inet_pton(AF_INET6, server.host.c_str(), address.data()) == 1 ? kIpv6 + address
                                                                              : kName + counted(server.host);
  write(std::string{kVersion, kConnect, 0} + address + static_cast<char>(server.port >> 8U) +
        static_cast<char>(server.port & 0xFFU));
  const std::string reply = read_exactly(4);
  if (reply[1] != 0)
    throw std::runtime_error(fmt::format("the SOCKS proxy refused, with code {}", static_cast<int>(reply[1])));
  const size_t bound = reply[3] == kIpv4   ? 4
                       : reply[3] == kIpv6 ? 16
                                           : static_cast<unsigned char>(read_exactly(1).front());
  read_exactly(bound + sizeof server.port);
}

std::string Connection::read_exactly(size_t size) {
  std::string bytes(size, '\0');
  for (size_t filled = 0; filled < size;) {
    const size_t more = read(&bytes[filled], size - filled);
    if (more == 0) throw std::runtime_error("the proxy closed the connection");
    filled += more;
  }
  return bytes;
}

void Connection::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const int written =
        uninterrupted([&] { return BIO_write(layers_.get(), bytes.data(), static_cast<int>(bytes.size())); });
    if (written <= 0) fail_with_cause("the connection was lost");
    bytes.remove_prefix(written);
  }
}

size_t Connection::read(char* bytes, size_t size) {
  const int count = uninterrupted([&] { return BIO_read(layers_.get(), bytes, static_cast<int>(size)); });
  if (count < 0) fail_with_cause("the connection was lost");
  return count;
}

bool Connection::is_idle() const {
  pollfd readable{socket_.get(), POLLIN, 0};
  return BIO_pending(layers_.get()) <= 0 && ::poll(&readable, 1, 0) == 0;
}

void Connection::set_timeout(Millis timeout) const { set_socket_timeout(socket_.get(), timeout); }

void Connection::interrupt() const { ::shutdown(socket_.get(), SHUT_RDWR); }

}  // namespace trainledger::system
