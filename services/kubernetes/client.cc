#include "services/kubernetes/client.h"

#include <fmt/core.h>

#include <condition_variable>

#include "services/json/objects.h"
#include "services/json/reading.h"
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::kubernetes {
namespace {

constexpr int kMaxTries = 5;
constexpr int kPageSize = 100;
constexpr Millis kBurst = 2 * kSecond;  // This much unused rate may be spent at once.

}  // namespace

std::string path_of(std::string_view api_version, std::string_view kind, const std::string& ns,
                    const std::string& name) {
  std::string path = fmt::format("/{}/{}", api_version == "v1" ? "api" : "apis", api_version);
  if (!ns.empty()) path += "/namespaces/" + system::url_encode(ns);
  path += "/" + lower(kind) + (kind.ends_with('s') ? "es" : "s");
  return name.empty() ? path : path + "/" + system::url_encode(name);
}

std::string path_of(const Json& object) {
  return path_of(text(field(object, "apiVersion")), kind_of(object), namespace_of(object), name_of(object));
}

HttpRequest deletion_of(std::string path, const std::string& uid, Json options) {
  options.emplace("propagationPolicy", "Background");
  if (!uid.empty()) options["preconditions"]["uid"] = uid;
  return {.method = "DELETE", .target = std::move(path), .body = dump(options)};
}

bool sleep_for(Millis duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(duration), [] { return false; });
  return !stop.stop_requested();
}

Millis BackOff::next() {
  const Millis pause = std::exchange(pause_, std::min(2 * pause_, kLongest));
  return std::uniform_int_distribution<Millis>(pause / 2, pause)(random_);
}

void Client::wait_for_turn(const std::stop_token& stop) {
  const double now =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count();
  double turn = 0;
  {
    const std::lock_guard lock(mutex_);
    turn = std::max(next_turn_, now - kBurst);
    next_turn_ = turn + kSecond / rate_;
  }
  if (turn > now) sleep_for(static_cast<Millis>(turn - now), stop);
}

std::shared_ptr<const Client::Connections> Client::connections(const system::HttpOptions& options) {
  const std::lock_guard lock(mutex_);
  if (connections_ && connections_->options == options) return connections_;
  system::HttpOptions patient = options;
  patient.idle_timeout = kWatchIdleTimeout;
  system::HttpOptions anonymous = options;
  anonymous.certificate = anonymous.key = "";
  return connections_ = std::make_shared<const Connections>(Connections{
             options, system::SocketClient(options), system::SocketClient(patient), system::SocketClient(anonymous)});
}

HttpResponse Client::with_retries(const HttpRequest& request, const Attempt& attempt, const std::stop_token& stop) {
  const bool as_caller = !request.token.empty();
  for (int tries = 1;; ++tries) {
    wait_for_turn(stop);
    const Credentials::Current ours = credentials_->current();
    const auto open = connections(ours.http);
    HttpRequest signed_request = request;
    if (!as_caller) signed_request.token = ours.token;
    // A review only asks, and every replica needs them.
    const bool writes = !as_caller && request.method != "GET" && !request.target.ends_with("reviews");
    if (writes && may_write_ && !may_write_())
      throw Error(Code::kUnavailable, "not sent: another replica may be the leader by now");
    ++requests_;
    HttpResponse response;
    try {
      response =
          attempt(as_caller                                                                           ? open->callers
                  : contains(request.target, "watch=true") || contains(request.target, "follow=true") ? open->watches
                                                                                                      : open->requests,
                  signed_request);
    } catch (const Error&) {
      ++errors_;
      throw;
    }
    if (response.status == 429 || response.status >= 500 || (response.status == 401 && !as_caller)) ++errors_;
    if (response.status == 401 && !as_caller && tries == 1) {
      credentials_->expire();
      continue;
    }
    // The pause is kept after the last try too, for whoever asks next.
    const bool told_to_wait = response.status == 429 || (response.status == 503 && response.retry_after != 0);
    if (!told_to_wait || !sleep_for(std::max(response.retry_after, kSecond), stop) || tries >= kMaxTries)
      return response;
  }
}

HttpResponse Client::send(const HttpRequest& request, const std::stop_token& stop) {
  return with_retries(
      request, [&](const system::SocketClient& http, const HttpRequest& sent) { return http.send(sent, stop); }, stop);
}

HttpResponse Client::stream(const HttpRequest& request, const std::function<bool(std::string_view)>& receive,
                            const std::stop_token& stop) {
  return with_retries(
      request,
      [&](const system::SocketClient& http, const HttpRequest& sent) { return http.stream(sent, receive, stop); },
      stop);
}

HttpResponse Client::open(const HttpRequest& request, std::unique_ptr<system::OpenResponse>& body,
                          const std::stop_token& stop) {
  return with_retries(
      request, [&](const system::SocketClient& http, const HttpRequest& sent) { return http.open(sent, body, stop); },
      stop);
}

Json Client::call(const HttpRequest& request, const std::stop_token& stop) {
  const HttpResponse response = send(request, stop);
  if (!response.ok()) response.raise();
  return parse_api_json(response.body, "the API server's answer");
}

Json Client::find(const std::string& path, const std::stop_token& stop) {
  try {
    return call({.target = path}, stop);
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound) throw;
    return nullptr;
  }
}

void Client::list(HttpRequest request, const std::function<void(Json& page)>& visit, const std::stop_token& stop) {
  const std::string first =
      fmt::format("{}{}limit={}", request.target, contains(request.target, "?") ? "&" : "?", kPageSize);
  std::string next;
  do {
    request.target = next.empty() ? first : first + "&continue=" + system::url_encode(next);
    Json page = call(request, stop);
    next = text(field(page, "metadata", "continue"));
    visit(page);
  } while (!next.empty());
}

}  // namespace trainledger::kubernetes
