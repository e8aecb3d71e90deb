#pragma once

#include <openssl/types.h>

#include "services/system/files.h"
#include "services/system/http_client.h"

namespace trainledger::system {

// The parts of a server's or a proxy's URL.
struct Url {
  explicit Url(const std::string& url);

  std::string scheme;
  std::string user;
  std::string password;
  std::string host;  // An IPv6 address has no brackets.
  uint16_t port = 0;
  std::string path;

  std::string authority() const;
};

// Wherever this distribution keeps them: a wheel brings the OpenSSL of another.
void trust_system_authorities(SSL_CTX* tls);

// Whom to trust and who we are, ready for any number of connections. Throws if the PEM cannot be used.
using TlsContext = std::shared_ptr<SSL_CTX>;
TlsContext tls_context(const HttpOptions& options);

// A blocking TCP connection, with any layers of TLS. Failures are thrown as std::runtime_error.
class Connection {
 public:
  // Through `options.proxy` if there is one. `stop` cuts it short.
  Connection(const HttpOptions& options, const TlsContext& tls, const std::stop_token& stop);

  void write(std::string_view bytes);
  // 0 at the end.
  size_t read(char* bytes, size_t size);
  // Whether the peer has neither closed it nor said anything unasked.
  bool is_idle() const;
  int descriptor() const { return socket_.get(); }
  void set_timeout(Millis timeout) const;
  // From any thread: what is waiting fails.
  void interrupt() const;

 private:
  void connect(const Url& peer, Millis timeout, const std::stop_token& stop);
  void start_tls(const TlsContext& tls, const std::string& host);
  void tunnel_by_http(const Url& proxy, const Url& server);
  void tunnel_by_socks(const Url& proxy, const Url& server);
  std::string read_exactly(size_t size);

  File socket_;
  std::unique_ptr<BIO, void (*)(BIO*)> layers_;
};

}  // namespace trainledger::system
