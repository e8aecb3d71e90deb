#include "services/kubernetes/preflight.h"

#include <fmt/core.h>

#include "services/cli/flags.h"
#include "services/cli/terminal.h"
#include "services/json/utf8.h"
#include "services/model/strings.h"
#include "services/server/service.h"

namespace trainledger::cli {
namespace {

struct PreflightFlags {
  server::ClusterAccess cluster;
  std::string output;

  void add_to(CLI::App& app) {
    add_cluster(app, cluster);
    add_output(app, output);
  }
};

// Both values from shortly before where they part, since they may be long.
std::string describe_difference(const Json& difference) {
  constexpr size_t kShown = 200, kLead = 60;
  const std::string observed = dump(difference["observed"]), desired = dump(difference["desired"]);
  const size_t common = std::ranges::mismatch(observed, desired).in1 - observed.begin();
  const size_t start = common < kShown - kLead ? 0 : std::min(observed.find('"', common - kLead), common);
  const auto shown = [&](const std::string& value) {
    return (start == 0 ? "" : "...") + shorten(value.substr(start), kShown);
  };
  return fmt::format("  {} {}: is {}; ours would be {}\n", kind_of(difference), text(difference["path"]),
                     shown(observed), shown(desired));
}

std::string describe_report(const Json& report) {
  std::string output;
  size_t same = 0;
  for (const Json& job : report["jobs"]) {
    if (job["differences"].empty() && job["problem"].is_null()) {
      ++same;
      continue;
    }
    output += fmt::format("{}/{} ({})\n", text(job["namespace"]), text(job["name"]), text(job["phase"]));
    if (!job["problem"].is_null()) output += "  " + text(job["problem"]) + "\n";
    for (const Json& difference : job["differences"]) output += describe_difference(difference);
  }
  output += fmt::format(
      "{} of {} unfinished jobs are as we would make them. A takeover leaves every running JobSet as it is.\n", same,
      report["jobs"].size());
  for (const Json& other : report["otherKinds"]) {
    const std::string name = other.contains("name") ? " " + text(other["namespace"]) + "/" + text(other["name"]) : "";
    output += fmt::format("{}{}: {}\n", kind_of(other), name, text(other["problem"]));
  }
  for (const Json& blocker : report["blockers"]) output += "Blocked: " + text(blocker) + "\n";
  return printable(report["blockers"].empty() ? output + "Nothing blocks a takeover.\n" : output);
}

int preflight(const PreflightFlags& flags) {
  const Json report = kubernetes::preflight(*server::connect_to_cluster(flags.cluster), flags.cluster.namespaces);
  flags.output.empty() ? print(describe_report(report)) : print_value(report, flags.output);
  return report["blockers"].empty() ? kDone : kFailed;
}

}  // namespace

Command preflight_command() {
  return make_command("preflight", "Say what taking over a cluster would change, and what blocks it; only reads",
                      "--kubeconfig ~/.kube/config", preflight);
}

}  // namespace trainledger::cli
