#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

// Servers on loopback, and a client that loads them.
namespace trainledger::test {

// `trainledger serve`, as built beside this program. The constructor returns once it listens.
class ServiceProcess {
 public:
  explicit ServiceProcess(const std::string& store_path);
  ServiceProcess(const ServiceProcess&) = delete;
  ServiceProcess& operator=(const ServiceProcess&) = delete;
  ~ServiceProcess();

  uint16_t port() const { return port_; }
  double peak_mib() const;

 private:
  pid_t pid_ = 0;
  uint16_t port_ = 0;
};

// Boost.Beast on one thread, which answers every request with the same body.
class BareServer {
 public:
  explicit BareServer(const std::string& body);
  ~BareServer();

  uint16_t port() const;

 private:
  struct Implementation;
  std::unique_ptr<Implementation> implementation_;
};

// As sent, with the token of a ServiceProcess.
std::string http_request(const std::string& method, const std::string& target, const std::string& body = "");

// Opens a connection for each of `requests`, and repeats it there until `total` are answered. Returns the last body.
// Throws if an answer is not 200.
std::string send_all(uint16_t port, const std::vector<std::string>& requests, int64_t total);

}  // namespace trainledger::test
