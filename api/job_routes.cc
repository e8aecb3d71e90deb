#include <fmt/core.h>

#include <algorithm>

#include "api/routes.h"
#include "services/model/mask.h"
#include "services/model/strings.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/view.h"

namespace trainledger::api {
namespace {

using engine::Permission;

constexpr int64_t kDefaultPage = 500;
constexpr int64_t kMaxPage = 5000;
constexpr size_t kRecentFailures = 20;

std::string visible_view(const Call& call, const storage::JobRow& job, const std::string& view) {
  return !contains(view, R"("lastOutput":")") || call.may_read_output(job) ? view : without_output(view);
}

std::optional<std::pair<Millis, Position>> read_continue(const std::string& token) {
  if (token.empty()) return std::nullopt;
  const auto parts = split(token, '.');
  const auto created = parts.size() == 2 ? parse_integer(parts[0]) : std::nullopt;
  const auto position = created ? parse_integer(parts[1]) : std::nullopt;
  if (!position) throw Error(Code::kBadRequest, "continue: must be the value that the previous page gave");
  return std::pair(*created, *position);
}

}  // namespace

Response list_jobs(const Call& call) {
  const auto limit = static_cast<size_t>(call.number("limit", 1, kMaxPage).value_or(kDefaultPage));
  const auto rows =
      call.backing.store.jobs({.scope = call.scope(Permission::kListJobs, call.text("namespace")),
                               .ns = call.text("namespace"),
                               .name = call.text("name"),
                               .kind = call.text("kind"),
                               .phase = call.choice("phase", {reduce::kPhases.begin(), reduce::kPhases.end()}),
                               .runtime = call.text("runtime"),
                               .node = call.text("node"),
                               .selector = Selector(call.text("labelSelector")),
                               .deleted = call.flag("deleted"),
                               .since = call.time("since"),
                               .until = call.time("until"),
                               .newest_first = call.choice("order", {"oldest", "newest"}) == "newest",
                               .after = read_continue(call.text("continue")),
                               .limit = limit + 1});
  std::string items;
  for (size_t i = 0; i < std::min(rows.size(), limit); ++i)
    items.append(i == 0 ? "" : ",").append(visible_view(call, rows[i], rows[i].view));
  const std::string next =
      rows.size() > limit ? fmt::format("{}.{}", rows[limit - 1].created_at, rows[limit - 1].first_position) : "";
  return {.body = fmt::format(R"({{"continue":"{}","items":[{}]}})", next, items)};
}

Response get_job(const Call& call) {
  const storage::JobRow job = call.find_job();
  return {.body = visible_view(call, job,
                               call.parameters.contains("at") ? dump(reduce::job_view(call.load(job))) : job.view)};
}

Response get_timeline(const Call& call) {
  const storage::JobRow job = call.find_job();
  Json items = Json::array();
  for (const auto& row : call.backing.store.timeline(job.stream, call.last_position(job))) {
    for (Json& item : parse_json(row.entries, "a stored timeline")) {
      item["position"] = row.position;
      items.push_back(std::move(item));
    }
  }
  return json_response({{"items", std::move(items)}});
}

Response get_desired(const Call& call) { return json_response(reduce::desired_view(call.load(call.find_job()))); }

// Written as text: a curve can have a million points.
Response get_curves(const Call& call) {
  const storage::JobRow job = call.find_job();
  std::string body = R"({"series":[)";
  const storage::CurveRow* previous = nullptr;
  const auto rows = call.backing.store.curves(job.stream, call.text("metric"), call.last_position(job));
  for (const auto& row : rows) {
    if (previous == nullptr || previous->name != row.name || previous->source != row.source) {
      body += fmt::format(R"({}{{"name":{},"source":{},"points":[)", previous == nullptr ? "" : "]},", dump(row.name),
                          dump(row.source));
    }
    previous = &row;
    for (const Json& point : parse_json(row.points, "a stored curve")) {
      body +=
          fmt::format(R"({}{{"attempt":{},"step":{},"time":"{}","value":{}}})", body.back() == '[' ? "" : ",",
                      integer(point.at(1)), dump(point.at(2)), format_time(integer(point.at(0))), dump(point.at(3)));
    }
  }
  return {.body = body + (rows.empty() ? "]}" : "]}]}")};
}

Response list_nodes(const Call& call) {
  std::map<std::string, Json> nodes;
  for (const auto& row : call.backing.store.failures(
           {.scope = call.scope(Permission::kListJobs), .node = call.text("node"), .since = call.time("since")})) {
    Json& node = nodes[row.node];
    if (node.is_null()) node = {{"name", row.node}, {"lastFailureAt", format_time(row.time)}};
    node["failures"] = integer(node["failures"]) + 1;
    Json& of_class = node["byClass"][row.failure_class];
    of_class = integer(of_class) + 1;
    if (node["recent"].size() >= kRecentFailures) continue;
    node["recent"].push_back({{"namespace", row.ns},
                              {"job", row.job},
                              {"uid", row.stream},
                              {"attempt", row.attempt},
                              {"class", row.failure_class},
                              {"reason", row.reason},
                              {"at", format_time(row.time)}});
  }
  std::vector<Json> ranked;
  ranked.reserve(nodes.size());
  for (auto& [name, node] : nodes) ranked.push_back(std::move(node));
  std::ranges::stable_sort(ranked, std::greater(), [](const Json& node) {
    return std::pair(integer(field(node, "failures")), integer(field(node, "byClass", "infrastructure")));
  });
  return json_response({{"items", ranked}});
}

Response list_runtimes(const Call& call) {
  auto runtimes = call.backing.builtin_runtimes;
  for (const auto& [key, object] : call.backing.store.resources()) {
    if (key.substr(0, key.find('/')).ends_with(names::kRuntime)) runtimes[key] = parse_json(object, "a stored runtime");
  }
  Json items = Json::array();
  for (const auto& [key, runtime] : runtimes) {
    const std::string& ns = namespace_of(runtime);
    if (!ns.empty() && !call.text("namespace").empty() && ns != call.text("namespace")) continue;
    if (call.backing.platform.may_read_runtimes(call.caller, ns)) items.push_back(masked(runtime));
  }
  return json_response({{"items", std::move(items)}});
}

}  // namespace trainledger::api
