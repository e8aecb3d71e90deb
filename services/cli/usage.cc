#include <fmt/core.h>

#include "services/cli/client.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/model/strings.h"
#include "services/reduce/usage.h"

namespace trainledger::cli {
namespace {

// The three totals, then the split of one resource.
Row usage_row(Row row, const Json& item, const std::string& resource) {
  const auto hours = [](const Json& value) { return fmt::format("{:.2f}", value.get<double>()); };
  row.push_back(dump(item["jobs"]));
  for (const char* name : {"gpu", "cpu", "memory"}) row.push_back(hours(item[name]["total"]));
  for (const char* use : reduce::kUseClasses) row.push_back(hours(item[resource][use]));
  return row;
}

}  // namespace

int usage(const Flags& flags) {
  const auto time = [](const std::string& value, const char* flag_name) {
    return value.empty() ? "" : format_time(read_time(value, flag_name));
  };
  const std::string target =
      "/api/v1/usage" + system::query_string({{"since", time(flags.window_since, "--since")},
                                              {"until", time(flags.window_until, "--until")},
                                              {"by", flags.by},
                                              {"sort", flags.resource},
                                              {"namespace", flags.ns},
                                              {"labelSelector", flags.selector},
                                              {"format", flags.output == "csv" ? "csv" : ""},
                                              {"limit", flags.limit ? std::to_string(*flags.limit) : ""}});
  const Client client(flags);
  if (flags.output == "csv") {
    client.print(target);
    return kDone;
  }
  const Json report = client.get(target);
  if (!flags.output.empty()) {
    print_value(report, flags.output);
    return kDone;
  }
  if (report["items"].empty()) {
    tell("no pod held a node in that time");
    return kDone;
  }
  std::vector<std::string> fields = report["by"];
  if ((holds(report["by"], "job") || holds(report["by"], "study")) && !holds(report["by"], "namespace"))
    fields.insert(fields.begin(), "namespace");
  std::vector<Row> rows(1);
  for (const auto& name : fields) rows[0].push_back(upper(name));
  rows[0].insert(rows[0].end(), {"JOBS", "GPU-HOURS", "CPU-HOURS", "GIB-HOURS"});
  for (const char* use : reduce::kUseClasses) rows[0].push_back(upper(flags.resource + ":" + use));
  for (const Json& item : report["items"]) {
    Row key;
    for (const auto& name : fields) key.push_back(text_or(field(item, "key", name), "-"));
    rows.push_back(usage_row(std::move(key), item, flags.resource));
  }
  Row total(fields.size());
  total[0] = "TOTAL";
  rows.push_back(usage_row(std::move(total), report["total"], flags.resource));
  print(table(rows));
  if (report["omitted"] > 0)
    tell(fmt::format("{} smaller rows are not shown; raise --limit, or use -o csv", integer(report["omitted"])));
  return kDone;
}

}  // namespace trainledger::cli
