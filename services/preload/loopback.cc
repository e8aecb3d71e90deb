// Preloaded into local PyTorch jobs. PyTorch's store listens on every interface whatever address it is given, and
// takes orders from anyone who connects; this makes it listen on loopback.

#include <arpa/inet.h>
#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace {

// The store is PyTorch's own code or libuv's. A job that names this machine by another address needs that one.
bool is_for_local_store(const void* caller) {
  Dl_info library{};
  if (::dladdr(caller, &library) == 0 || library.dli_fname == nullptr) return false;
  if (std::strstr(library.dli_fname, "libtorch") == nullptr && std::strstr(library.dli_fname, "libuv") == nullptr)
    return false;
  const char* master = std::getenv("MASTER_ADDR");
  return master == nullptr || std::strncmp(master, "127.", 4) == 0 || std::strcmp(master, "localhost") == 0;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" int bind(int socket, const sockaddr* address, socklen_t size) noexcept {
  const void* caller = __builtin_return_address(0);
  sockaddr_in four{};
  sockaddr_in6 six{};
  if (address != nullptr && address->sa_family == AF_INET && size >= sizeof four) {
    std::memcpy(&four, address, sizeof four);
    if (four.sin_addr.s_addr == htonl(INADDR_ANY) && is_for_local_store(caller)) {
      four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
      address = reinterpret_cast<const sockaddr*>(&four);
    }
  } else if (address != nullptr && address->sa_family == AF_INET6 && size >= sizeof six) {
    std::memcpy(&six, address, sizeof six);
    // The socket takes both families, and its peers come by 127.0.0.1.
    if (IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr) && is_for_local_store(caller)) {
      ::inet_pton(AF_INET6, "::ffff:127.0.0.1", &six.sin6_addr);
      address = reinterpret_cast<const sockaddr*>(&six);
    }
  }
  return static_cast<int>(::syscall(SYS_bind, socket, address, size));
}
