#include "services/kubernetes/preflight.h"

#include <fmt/core.h>

#include "services/cli/service.h"
#include "services/cli/terminal.h"
#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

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
    for (const Json& difference : job["differences"]) {
      output += fmt::format("  {} {}: is {}; ours would be {}\n", kind_of(difference), text(difference["path"]),
                            shorten(dump(difference["observed"]), 200), shorten(dump(difference["desired"]), 200));
    }
  }
  output += fmt::format(
      "{} of {} unfinished jobs are as we would make them. A takeover leaves every running JobSet as it is.\n", same,
      report["jobs"].size());
  for (const Json& blocker : report["blockers"]) output += "Blocked: " + text(blocker) + "\n";
  return printable(report["blockers"].empty() ? output + "Nothing blocks a takeover.\n" : output);
}

}  // namespace

int preflight(const Flags& flags) {
  const Json report = kubernetes::preflight(*connect_to_cluster(flags), flags.namespaces);
  flags.output.empty() ? print(describe_report(report)) : print_value(report, flags.output);
  return report["blockers"].empty() ? kDone : kFailed;
}

}  // namespace trainledger::cli
