#pragma once

#include <functional>
#include <list>
#include <string>
#include "services/model/time.h"
#include "services/system/files.h"

// Unary gRPC without TLS, which is how Katib's database is reached.
namespace trainledger::system {

class Http2Session;

// Listens on loopback, and gives each call of one method an empty answer.
class GrpcReceiver {
 public:
  using Handler = std::function<void(std::string_view request)>;

  // Throws Unavailable if the port is taken. A call is answered once `handle` has returned.
  GrpcReceiver(int port, std::string method, Handler handle);
  ~GrpcReceiver();

  // Serves what arrives within this time.
  void serve(Millis wait);

 private:
  File listener_;
  std::string method_;
  Handler handle_;
  std::list<Http2Session> connections_;
};

// The answer's message. Throws Unavailable.
std::string grpc_call(const std::string& host, const std::string& port, const std::string& method,
                      std::string_view request);

}  // namespace trainledger::system
