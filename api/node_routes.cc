#include <fmt/core.h>
#include <re2/re2.h>
#include "api/routes.h"
#include "services/codec/trees.h"
#include "services/model/mask.h"
#include "services/reduce/fleet.h"

namespace trainledger::api {
namespace {

constexpr size_t kRecentFailures = 20;
constexpr size_t kLongestReason = 256;
constexpr Millis kLongestTerm = 3650 * kDay;

std::map<std::string, Json> failures_by_node(const Call& call, const storage::Scope& scope) {
  std::map<std::string, Json> nodes;
  for (const auto& row :
       call.backing.store.failures({.scope = scope, .node = call.text("node"), .since = call.time("since")})) {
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
  return nodes;
}

void add_record(const NodeRecord& record, Millis now, Json& node) {
  node["strikes"] = std::ranges::count_if(record.strikes,
                                          [&](const Strike& strike) { return now < strike.at + reduce::kStrikeLife; });
  node["probationUntil"] =
      reduce::is_on_probation(record, now) ? Json(format_time(record.quarantine->until + reduce::kProbation)) : Json();
  node["quarantine"] = record.is_quarantined(now) ? codec::to_tree(record)["quarantine"] : Json();
}

std::string writable_node(const Call& call) {
  static const RE2 kNodeName("[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?");
  const std::string node = call.text("node");
  if (!RE2::FullMatch(node, kNodeName)) refuse("node", "must be the name of a node");
  call.backing.platform.authorize_quarantine(call.caller, node);
  if (call.backing.loop == nullptr) throw Error(Code::kForbidden, "the store is read-only");
  return node;
}

}  // namespace

Response list_nodes(const Call& call) {
  const storage::Scope scope = call.scope(engine::Permission::kListJobs);
  std::map<std::string, Json> nodes = failures_by_node(call, scope);
  const auto records = engine::node_records_of(call.backing.store);
  const Millis now = engine::wall_time();
  // Any other caller learns only of the nodes that their own jobs have failed on.
  const bool sees_all = scope.everything || call.backing.platform.may_list_nodes(call.caller);
  for (const auto& [name, record] : records) {
    const bool is_asked_for = call.text("node").empty() || call.text("node") == name;
    if (sees_all && is_asked_for && (record.is_quarantined(now) || reduce::is_on_probation(record, now)))
      nodes.try_emplace(name, Json{{"name", name},
                                   {"lastFailureAt", nullptr},
                                   {"failures", 0},
                                   {"byClass", Json::object()},
                                   {"recent", Json::array()}});
  }
  std::vector<Json> ranked;
  ranked.reserve(nodes.size());
  for (auto& [name, node] : nodes) {
    add_record(records.contains(name) ? records.at(name) : NodeRecord{}, now, node);
    ranked.push_back(std::move(node));
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const Json& node) {
    return std::pair(integer(field(node, "failures")), integer(field(node, "byClass", "infrastructure")));
  });
  return json_response({{"items", ranked}});
}

Response quarantine_node(const Call& call) {
  const std::string node = writable_node(call), term = call.text("for"), reason = call.text("reason");
  const Millis duration = term.empty() ? 0 : parse_duration(term).value_or(0);
  if (!term.empty() && (duration <= 0 || duration > kLongestTerm))
    refuse("for", "must be a duration such as 12h or 3d, of at most ten years");
  if (reason.size() > kLongestReason) refuse("reason", fmt::format("must be at most {} bytes", kLongestReason));
  if (call.flag("cordon").value_or(false)) call.backing.platform.set_cordoned(call.caller, node, true);
  const Position position = call.backing.loop->call([&](engine::Engine& engine) {
    if (!engine.may_have_node(node)) throw Error(Code::kNotFound, fmt::format("node {} was not found", node));
    engine.record_node(
        reduce::record_of_quarantine(engine.fleet(), node, duration,
                                     mask_text(or_else(reason, "an operator asked for it")), engine.now()),
        call.caller.name);
  });
  return written(position);
}

Response lift_quarantine(const Call& call) {
  const std::string node = writable_node(call);
  if (call.flag("uncordon").value_or(false)) call.backing.platform.set_cordoned(call.caller, node, false);
  const Position position = call.backing.loop->call([&](engine::Engine& engine) {
    if ((engine.fleet().size == 0 || !engine.may_have_node(node)) && !engine.fleet().records.contains(node))
      throw Error(Code::kNotFound, fmt::format("node {} was not found", node));
    engine.record_node(reduce::record_of_lifting(node, engine.now()), call.caller.name);
  });
  return written(position);
}

}  // namespace trainledger::api
