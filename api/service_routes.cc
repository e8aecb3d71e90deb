#include "api/routes.h"
#include "services/model/embedded.h"
#include "services/model/strings.h"
#include "services/telemetry/metrics.h"

namespace trainledger::api {
namespace {

constexpr const char* kPlainText = "text/plain; charset=utf-8";

}  // namespace

// The page's files hold nothing of anyone's, and the page must load before it can ask for a token.
Response get_page_file(const Call& call) {
  static const StringMap kTypes = {{"html", "text/html; charset=utf-8"},
                                   {"js", "text/javascript; charset=utf-8"},
                                   {"css", "text/css; charset=utf-8"},
                                   {"svg", "image/svg+xml"}};
  static const auto kFiles = embedded::web_page();
  const std::string name = text_or(call.text("file"), "index.html");
  const auto file = std::ranges::find(kFiles, name, &EmbeddedFile::name);
  const auto type = kTypes.find(name.substr(name.rfind('.') + 1));
  if (file == kFiles.end() || type == kTypes.end()) throw Error(Code::kNotFound, "the web page has no such file");
  return {.body = std::string(file->content),
          .content_type = type->second,
          .headers = {
              {"Content-Security-Policy",
               "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"},
              {"Cache-Control", "no-cache"},
              {"Referrer-Policy", "no-referrer"},
              {"Vary", "Accept"}}};
}

Response get_session(const Call& call) {
  Json session = call.backing.platform.facts();
  session.update(
      {{"user", call.caller.name.empty() ? Json() : Json(call.caller.name)}, {"realm", call.backing.platform.realm()}});
  return json_response(session);
}

Response get_index(const Call& call) {
  if (contains(call.request.header("accept"), "text/html")) return get_page_file(call);
  call.backing.platform.authenticate(call.token);
  return json_response({{"name", "trainledger"},
                        {"paths",
                         {"/api/v1/jobs", "/api/v1/studies", "/api/v1/usage", "/api/v1/runtimes", "/api/v1/nodes",
                          "/api/v1/events", "/metrics", "/healthz", "/readyz", "/openapi.json"}}});
}

Response get_health(const Call&) { return {.body = "ok\n", .content_type = kPlainText}; }

Response get_readiness(const Call& call) {
  engine::Platform::Health health = call.backing.platform.health();
  if (call.backing.loop != nullptr && !call.backing.loop->vitals().writable) {
    health.ready = false;
    health.notes.emplace_back("the store cannot be written");
  }
  std::erase(health.notes, "");
  if (call.backing.forwarder) health.notes.emplace_back("following the leader");
  const storage::Leadership* leadership = call.backing.store.leadership();
  if (leadership != nullptr && (call.backing.forwarder || call.backing.loop != nullptr) &&
      (!leadership->leader().reachable || (call.backing.loop != nullptr && !call.backing.store.may_act()))) {
    health.ready = false;
    health.notes.emplace_back("the database does not answer");
  }
  health.notes.insert(health.notes.begin(), health.ready ? "ok" : "not ready");
  return {.status = health.ready ? 200 : 503, .body = join(health.notes, "\n") + "\n", .content_type = kPlainText};
}

Response get_metrics(const Call& call) {
  call.catch_up();
  const Backing& backing = call.backing;
  return {.body = telemetry::scrape({backing.store, call.scope(engine::Permission::kListJobs),
                                     call.scope(engine::Permission::kListStudies),
                                     backing.loop != nullptr ? &backing.loop->vitals() : nullptr,
                                     backing.platform.health(), backing.metric_labels, backing.requests.get()}),
          .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

Response get_openapi(const Call&) {
  static const std::string kDocument =
      dump(render::read_yaml(embedded::openapi().front().content, "openapi.yaml").front().value);
  return {.body = kDocument};
}

}  // namespace trainledger::api
