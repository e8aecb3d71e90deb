// Preloaded into local distributed jobs. Their frameworks listen on every interface whatever address they are given,
// and take orders from anyone who connects; this makes them listen on loopback.

#include <arpa/inet.h>
#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

namespace {

// Parts of the names of the libraries that do. A server of the user's own is left alone.
constexpr std::array kFrameworks = {"libtorch", "libuv",    "tensorflow", "libxgboost", "lightgbm", "libopen-",
                                    "libmpi",   "libprrte", "mca_oob",    "mca_btl",    "libphi",   "libpaddle"};

// A launcher that is written in Python is known only by the port on which its peers expect it.
bool is_rendezvous_port(in_port_t port) {
  return std::ranges::any_of(std::array{"MASTER_PORT", "PADDLE_MASTER"}, [&](const char* name) {
    const char* value = std::getenv(name);
    const char* colon = value != nullptr ? std::strrchr(value, ':') : nullptr;
    return value != nullptr && port != 0 &&
           std::strtol(colon != nullptr ? colon + 1 : value, nullptr, 10) == ntohs(port);
  });
}

// A job that names this machine by another address needs that one.
bool is_for_framework(const void* caller, in_port_t port) {
  const char* master = std::getenv("MASTER_ADDR");
  if (master != nullptr && std::strncmp(master, "127.", 4) != 0 && std::strcmp(master, "localhost") != 0) return false;
  Dl_info library{};
  if (::dladdr(caller, &library) == 0 || library.dli_fname == nullptr) return false;
  const char* slash = std::strrchr(library.dli_fname, '/');
  const char* file = slash != nullptr ? slash : library.dli_fname;
  return is_rendezvous_port(port) ||
         std::ranges::any_of(kFrameworks, [&](const char* name) { return std::strstr(file, name) != nullptr; });
}

bool takes_only_ipv6(int socket) {
  int only = 0;
  socklen_t size = sizeof only;
  return ::getsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &only, &size) == 0 && only != 0;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" int bind(int socket, const sockaddr* address, socklen_t size) noexcept {
  const void* caller = __builtin_return_address(0);
  sockaddr_in four{};
  sockaddr_in6 six{};
  if (address != nullptr && address->sa_family == AF_INET && size >= sizeof four) {
    std::memcpy(&four, address, sizeof four);
    if (four.sin_addr.s_addr == htonl(INADDR_ANY) && is_for_framework(caller, four.sin_port)) {
      four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
      address = reinterpret_cast<const sockaddr*>(&four);
    }
  } else if (address != nullptr && address->sa_family == AF_INET6 && size >= sizeof six) {
    std::memcpy(&six, address, sizeof six);
    // If the socket takes both families, its peers come by 127.0.0.1.
    if (IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr) && is_for_framework(caller, six.sin6_port)) {
      ::inet_pton(AF_INET6, takes_only_ipv6(socket) ? "::1" : "::ffff:127.0.0.1", &six.sin6_addr);
      address = reinterpret_cast<const sockaddr*>(&six);
    }
  }
  return static_cast<int>(::syscall(SYS_bind, socket, address, size));
}
