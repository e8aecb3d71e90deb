#include "api/routes.h"
#include "services/model/embedded.h"
#include "services/model/strings.h"
#include "services/telemetry/metrics.h"

namespace trainledger::api {
namespace {

constexpr const char* kPlainText = "text/plain; charset=utf-8";

}  // namespace

Response get_index(const Call&) {
  return json_response({{"name", "trainledger"},
                        {"paths",
                         {"/api/v1/jobs", "/api/v1/runtimes", "/api/v1/nodes", "/api/v1/events", "/metrics", "/healthz",
                          "/readyz", "/openapi.json"}}});
}

Response get_health(const Call&) { return {.body = "ok\n", .content_type = kPlainText}; }

Response get_readiness(const Call& call) {
  engine::Platform::Health health = call.backing.platform.health();
  if (call.backing.loop != nullptr && !call.backing.loop->vitals().writable) {
    health.ready = false;
    health.notes.emplace_back("the store cannot be written");
  }
  health.notes.insert(health.notes.begin(), health.ready ? "ok" : "not ready");
  return {.status = health.ready ? 200 : 503, .body = join(health.notes, "\n") + "\n", .content_type = kPlainText};
}

Response get_metrics(const Call& call) {
  const Backing& backing = call.backing;
  return {
      .body = telemetry::scrape(backing.store, call.scope(engine::Permission::kListJobs),
                                backing.loop != nullptr ? &backing.loop->vitals() : nullptr, backing.platform.health()),
      .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

Response get_openapi(const Call&) {
  static const std::string kDocument =
      dump(render::read_yaml(embedded::openapi().front().content, "openapi.yaml").front().value);
  return {.body = kDocument};
}

}  // namespace trainledger::api
