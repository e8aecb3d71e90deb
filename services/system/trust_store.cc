#include <openssl/ssl.h>

// Takes the place of OpenSSL's function. cpprestsdk calls it for each connection, before we can say whom to trust, and
// reading the system's authorities costs more than a hundred requests do. So they are read once, and shared.
extern "C" int SSL_CTX_set_default_verify_paths(SSL_CTX* ctx) {
  static X509_STORE* const kAuthorities = [] {
    X509_STORE* store = X509_STORE_new();
    X509_STORE_set_default_paths(store);
    return store;
  }();
  SSL_CTX_set1_cert_store(ctx, kAuthorities);
  return 1;
}
