#include "services/server/notifier.h"
#include <fmt/core.h>
#include <re2/re2.h>
#include <spdlog/spdlog.h>
#include "services/kubernetes/client.h"
#include "services/kubernetes/credentials.h"
#include "services/server/notifications.h"
#include "services/system/crypto.h"

namespace trainledger::server {
namespace {

constexpr size_t kNotifierPage = 512;
constexpr Millis kNotifierPoll = 250;
constexpr Millis kWebhookTimeout = 10 * kSecond;
// So many events are read again after a restart, at most.
constexpr Position kEventsPerSavedPosition = 10'000;

}  // namespace

Webhook read_webhook(const std::string& url) {
  static const RE2 kUrl(R"((https?://[\w.:\[\]-]+)([/?][!-"$-~]*)?)");
  Webhook webhook;
  if (!RE2::FullMatch(std::string(trim(url)), kUrl, &webhook.origin, &webhook.target))
    throw Error(Code::kBadRequest, "--notify-url: must be an http or https URL, with no user name, fragment or space");
  if (!webhook.target.starts_with('/')) webhook.target.insert(0, "/");
  return webhook;
}

Notifier::Notifier(const storage::Store& store, engine::Loop& loop, const Webhook& webhook, Position head)
    : store_(store),
      loop_(loop),
      webhook_(webhook),
      client_({.url = webhook.origin,
               .proxy = kubernetes::proxy_from_environment(webhook.origin),
               .idle_timeout = kWebhookTimeout}),
      cursor_name_("notified " + system::hmac_hex("webhook", webhook.origin + webhook.target).substr(0, 16)),
      position_(parse_integer(store.cursors()[cursor_name_]).value_or(head)) {
  save_position();
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Notifier::run(const std::stop_token& stop) {
  kubernetes::BackOff back_off;
  bool is_failing = false;
  for (Millis pause = 0; kubernetes::sleep_for(pause, stop);) {
    try {
      pause = deliver_page(stop) ? 0 : kNotifierPoll;
      back_off.reset();
      if (std::exchange(is_failing, false)) spdlog::info("notifications reach {} again", webhook_.origin);
    } catch (const std::exception& error) {
      pause = back_off.next();
      if (!std::exchange(is_failing, true) && !stop.stop_requested())
        spdlog::warn("notifications wait: {}", error.what());
    }
  }
}

bool Notifier::deliver_page(const std::stop_token& stop) {
  const auto page = store_.events(position_, kNotifierPage);
  for (const LogRecord& record : page) {
    const Json notification = notification_of(store_, record);
    if (!notification.is_null()) deliver(notification, stop);
    position_ = record.position;
    if (!notification.is_null() || position_ - saved_ >= kEventsPerSavedPosition) save_position();
  }
  return page.size() == kNotifierPage;
}

void Notifier::deliver(const Json& notification, const std::stop_token& stop) const {
  const int status =
      client_.send({.method = "POST", .target = webhook_.target, .body = dump(notification)}, stop).status;
  // One that it will never take must not hold up the rest.
  if (status == 400 || status == 413 || status == 422) {
    spdlog::error("{} refuses notification {} with status {}", webhook_.origin, integer(notification["id"]), status);
  } else if (status / 100 != 2) {
    throw Error(Code::kUnavailable, fmt::format("{} answers with status {}", webhook_.origin, status));
  }
}

void Notifier::save_position() {
  loop_.submit({engine::Cursor{cursor_name_, std::to_string(position_)}});
  saved_ = position_;
}

}  // namespace trainledger::server
