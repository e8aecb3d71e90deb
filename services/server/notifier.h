#pragma once

#include <thread>
#include "services/engine/loop.h"
#include "services/system/socket_client.h"

namespace trainledger::server {

// The path often holds a secret, so only `origin` is ever logged.
struct Webhook {
  std::string origin;
  std::string target;
};

// Throws a BadRequest that names the flag, and not the URL.
Webhook read_webhook(const std::string& url);

// Posts the log's notifications to one webhook, in order and at least once, on a thread of its own.
class Notifier {
 public:
  // One that is new to the store begins after `head`.
  Notifier(const storage::Store& store, engine::Loop& loop, const Webhook& webhook, Position head);

 private:
  void run(const std::stop_token& stop);
  // False at the end of the log.
  bool deliver_page(const std::stop_token& stop);
  void deliver(const Json& notification, const std::stop_token& stop) const;
  void save_position();

  const storage::Store& store_;
  engine::Loop& loop_;
  Webhook webhook_;
  system::SocketClient client_;
  std::string cursor_name_;
  Position position_;
  Position saved_ = -1;
  std::jthread thread_;
};

}  // namespace trainledger::server
