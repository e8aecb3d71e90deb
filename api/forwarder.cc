#include "api/forwarder.h"

#include <future>
#include "services/model/strings.h"
#include "services/system/crypto.h"

namespace trainledger::api {
namespace {

constexpr const char* kForwardedHeader = "trainledger-forwarded";
constexpr Millis kLeaderTimeout = 15 * kSecond;

system::HttpOptions options_for(const std::string& address) {
  auto parts = split(address, ' ');
  parts.resize(3);
  return {.url = std::string(parts[0]),
          .ca = system::base64_decode(std::string(parts[2])).value_or(""),
          .server_name = std::string(parts[1]),
          .idle_timeout = kLeaderTimeout};
}

}  // namespace

std::string replica_address(const std::string& url, const std::string& server_name, const std::string& authority) {
  return url.starts_with("https:") ? join({url, server_name, system::base64_encode(authority)}, " ") : url;
}

Response Forwarder::forward(const Request& request, const std::string& token) {
  const storage::Leadership::Leader leader = leadership_.leader();
  // What was forwarded to a follower met a change of leaders, and would go round in circles.
  if (!leader.reachable || leader.address.empty() || leadership_.our_epoch() != 0 ||
      !request.header(kForwardedHeader).empty())
    throw Error(Code::kUnavailable, "there is no leader to take writes just now; try again");
  std::unique_lock lock(mutex_);
  if (address_ != leader.address) client_.emplace(options_for(leader.address));
  address_ = leader.address;
  const system::SocketClient client = *client_;
  lock.unlock();

  const std::string type = request.header("content-type");
  std::stop_source give_up;
  auto sent = std::async(std::launch::async, [&] {
    return client.send({request.method,
                        request.target,
                        request.body,
                        type.empty() ? "application/json" : type,
                        token,
                        {{kForwardedHeader, "1"}}},
                       give_up.get_token());
  });
  // A leader that froze must not hold up the workers of its successor.
  while (sent.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (leadership_.leader().epoch == leader.epoch) continue;
    give_up.request_stop();
    throw Error(Code::kUnavailable, "the leader changed before it answered; the write may or may not have happened");
  }
  system::HttpResponse answer;
  try {
    answer = sent.get();
  } catch (const Error& error) {
    throw Error(error.code(),
                std::string("the leader did not answer, and the write may or may not have happened: ") + error.what());
  }
  Response response{answer.status, std::move(answer.body)};
  if (!answer.challenge.empty()) response.headers["WWW-Authenticate"] = answer.challenge;
  if (!answer.position.empty()) response.headers["Trainledger-Position"] = answer.position;
  return response;
}

}  // namespace trainledger::api
