#include <fmt/core.h>
#include "services/cli/client.h"
#include "services/cli/terminal.h"
#include "services/engine/clock.h"

namespace trainledger::cli {
namespace {

struct NodesFlags : ClientFlags {
  std::string action;
  std::vector<std::string> names;
  std::string output;
  std::string term;
  std::string reason;
  bool cordon = false;
  bool uncordon = false;

  void add_to(CLI::App& app) {
    add_client(app);
    app.add_option("action", action, "Default: list")->check(CLI::IsMember({"list", "quarantine", "lift"}));
    app.add_option("node", names, "The nodes' names");
    add_output(app, output);
    app.add_option("--for", term, "How long the quarantine lasts; default: until it is lifted");
    app.add_option("--reason", reason, "Why the node is quarantined");
    app.add_flag("--cordon", cordon, "Also cordon it, so that no pod of any kind is placed there");
    app.add_flag("--uncordon", uncordon, "Also uncordon it");
  }
};

std::string time_until(const Json& time) {
  return format_duration(std::max<Millis>(time_of(time) - engine::wall_time(), 0));
}

Row standing_row(const Json& node) {
  const Json& quarantine = field(node, "quarantine");
  const Json& probation = field(node, "probationUntil");
  const Json& last = field(node, "lastFailureAt");
  const std::string standing =
      quarantine.is_null()                   ? (probation.is_null() ? "-" : "on probation for " + time_until(probation))
      : field(quarantine, "until").is_null() ? "quarantined"
                                             : "quarantined for " + time_until(field(quarantine, "until"));
  return {text(field(node, "name")),
          standing,
          dump(field(node, "strikes")),
          dump(field(node, "failures")),
          last.is_null() ? "-" : format_duration(engine::wall_time() - time_of(last)) + " ago",
          printable(text_or(field(quarantine, "reason"), "-"))};
}

void list_standing(const Client& client, const NodesFlags& flags) {
  const Json all = client.get("/api/v1/nodes");
  Json items = Json::array();
  std::vector<Row> rows = {{"NAME", "STANDING", "STRIKES", "FAILURES", "LAST", "REASON"}};
  for (const Json& node : field(all, "items")) {
    if (!flags.names.empty() && std::ranges::count(flags.names, text(field(node, "name"))) == 0) continue;
    items.push_back(node);
    rows.push_back(standing_row(node));
  }
  if (!flags.output.empty()) return print_value({{"items", items}}, flags.output);
  items.empty() ? tell("no failure has begun on a node, and none is quarantined") : print(table(rows));
}

int nodes(const NodesFlags& flags) {
  const bool quarantines = flags.action == "quarantine", lifts = flags.action == "lift";
  if (!quarantines && (flags.cordon || !flags.term.empty() || !flags.reason.empty()))
    throw Error(Code::kBadRequest, "--for, --reason and --cordon go with `nodes quarantine`");
  if (!lifts && flags.uncordon) throw Error(Code::kBadRequest, "--uncordon goes with `nodes lift`");
  if ((quarantines || lifts) && flags.names.empty()) throw Error(Code::kBadRequest, "give the name of a node");

  const Client client(flags);
  if (!quarantines && !lifts) {
    list_standing(client, flags);
    return kDone;
  }
  const std::string query = system::query_string({{"for", flags.term},
                                                  {"reason", flags.reason},
                                                  {"cordon", flags.cordon ? "true" : ""},
                                                  {"uncordon", flags.uncordon ? "true" : ""}});
  for (const std::string& name : flags.names) {
    client.call(quarantines ? "PUT" : "DELETE",
                fmt::format("/api/v1/nodes/{}/quarantine{}", system::url_encode(name), query));
    print_action(names::kNode, name, quarantines ? "quarantined" : "lifted");
  }
  return kDone;
}

}  // namespace

Command nodes_command() {
  return make_command("nodes", "Show, add and lift the quarantines of nodes",
                      "quarantine gpu-7 --for 2d --reason 'fan'", nodes);
}

}  // namespace trainledger::cli
