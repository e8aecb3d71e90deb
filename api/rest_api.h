#pragma once

#include "api/call.h"

namespace trainledger::api {

// The CLI sends several files at once, with their names, as {"files": [{"name", "content"}]} of this type.
inline constexpr const char* kFilesType = "application/vnd.trainledger.files+json";

// Checks Host and Origin, finds the route, and names the caller.
class RestApi final : public Handler {
 public:
  // `loopback_only` refuses any Host but this machine's, which keeps a web page from reaching us under its own name.
  // It also lets /metrics be scraped without a token.
  RestApi(Backing backing, bool loopback_only) : backing_(std::move(backing)), loopback_only_(loopback_only) {}

  size_t body_limit(const Request& request) const override;
  bool is_instant(const Request& request) const override;
  Response handle(const Request& request) override;

 private:
  void check_host_and_origin(const Request& request) const;
  Response answer(const Request& request) const;
  Response dispatch(const Request& request) const;

  Backing backing_;
  bool loopback_only_;
};

}  // namespace trainledger::api
