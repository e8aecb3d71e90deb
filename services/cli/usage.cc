#include <fmt/core.h>

#include "services/cli/client.h"
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/model/strings.h"
#include "services/reduce/usage.h"

namespace trainledger::cli {
namespace {

struct UsageFlags : ChoiceFlags {
  std::string output;
  std::optional<int64_t> limit;
  std::string window_since;
  std::string window_until;
  std::string by;
  std::string resource = "gpu";

  void add_to(CLI::App& app) {
    add_client(app);
    add_table_output(app, output, limit);
    app.add_option("--since", window_since,
                   "A time, a date (UTC), or a duration ago such as 30d; default: the beginning");
    app.add_option("--until", window_until, "Likewise, and not included; default: now");
    app.add_option("--by", by,
                   "Of namespace (the default), submitter, queue, gpuType, kind, runtime, study, job and label:KEY");
    app.add_option("-l,--selector", selector, "Jobs whose labels match, such as team=vision");
    app.add_flag("-A,--all-namespaces", all_namespaces, "The default");
    app.add_option("--resource", resource, "Whose hours order the rows, and are split")
        ->check(CLI::IsMember({"gpu", "cpu", "memory"}))
        ->capture_default_str();
  }
};

// The three totals, then the split of one resource.
Row usage_row(Row row, const Json& item, const std::string& resource) {
  const auto hours = [](const Json& value) { return fmt::format("{:.2f}", value.get<double>()); };
  row.push_back(dump(item["jobs"]));
  for (const char* name : {"gpu", "cpu", "memory"}) row.push_back(hours(item[name]["total"]));
  for (const char* use : reduce::kUseClasses) row.push_back(hours(item[resource][use]));
  return row;
}

int usage(const UsageFlags& flags) {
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

}  // namespace

Command usage_command() {
  return make_command("usage", "Sum GPU-, CPU- and memory-hours, in every namespace unless -n is given",
                      "--since 2026-01-01 --until 2026-02-01 --by label:team", usage);
}

}  // namespace trainledger::cli
