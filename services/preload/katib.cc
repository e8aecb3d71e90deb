// Preloaded into local trials that push their metrics. Katib's client calls its database by a cluster's name, and first
// reads its pod's namespace; this leads it to the trial's own collector.

#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>

#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "services/preload/katib.h"

// Under other names here, since the C library's headers define some of these inline.
extern "C" {

int interposed_getaddrinfo(const char* host, const char* port, const addrinfo* wanted,
                           addrinfo** found) __asm__("getaddrinfo");
int interposed_getaddrinfo(const char* host, const char* port, const addrinfo* wanted, addrinfo** found) {
  const char* own = std::getenv(trainledger::preload::kCollectorPortVariable);
  const bool is_katib = own != nullptr && host != nullptr && std::strstr(host, "katib-db-manager") == host;
  return reinterpret_cast<decltype(&interposed_getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"))(
      is_katib ? "127.0.0.1" : host, is_katib ? own : port, wanted, found);
}

int interposed_open(const char* path, int flags, ...) __asm__("open64");
int interposed_open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  const bool is_namespace = std::strcmp(path, "/var/run/secrets/kubernetes.io/serviceaccount/namespace") == 0;
  const char* own = is_namespace ? std::getenv(trainledger::preload::kNamespaceFileVariable) : nullptr;
  return reinterpret_cast<decltype(&interposed_open)>(::dlsym(RTLD_NEXT, "open64"))(own != nullptr ? own : path, flags,
                                                                                    mode);
}
}
