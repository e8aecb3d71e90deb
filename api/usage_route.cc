#include <fmt/format.h>

#include "api/csv.h"
#include "api/routes.h"
#include "services/json/utf8.h"
#include "services/model/strings.h"
#include "services/projections/usage.h"

namespace trainledger::api {
namespace {

constexpr size_t kMaxFields = 16;
constexpr int64_t kDefaultRows = 1000;
constexpr int64_t kMaxRows = 100'000;

struct Resource {
  const char* name;
  long double per_unit;  // Millicores in a core, bytes in a GiB.
};
constexpr std::array kResources = {Resource{"gpu", 1}, Resource{"cpu", 1000}, Resource{"memory", 1U << 30U}};

void check_field(const char* parameter, const std::string& name) {
  const std::vector<std::string> known(projections::kUsageFields.begin(), projections::kUsageFields.end());
  if (std::ranges::count(known, name) == 0 && !(name.starts_with("label:") && name != "label:"))
    refuse(parameter,
           fmt::format("\"{}\" is not a field; allowed: {}, label:KEY", shorten(name, 64), join(known, ", ")));
}

projections::UsageRequest read_request(const Call& call) {
  projections::UsageRequest request{
      .window = {.scope = call.scope(engine::Permission::kListJobs, call.text("namespace")),
                 .ns = call.text("namespace"),
                 .since = call.time("since")},
      .now = engine::wall_time(),
      .selector = Selector(call.text("labelSelector"))};
  request.window.until =
      call.parameters.contains("until") ? call.time("until") : std::max(request.now, request.window.since);
  if (request.window.until < request.window.since) refuse("until", "must not be before since");
  const std::string by = text_or(call.text("by"), "namespace");
  for (const auto word : split(by, ',')) {
    const std::string name(trim(word));
    check_field("by", name);
    if (std::ranges::count(request.by, name) == 0) request.by.push_back(name);
    if (request.by.size() > kMaxFields) refuse("by", fmt::format("may have at most {} fields", kMaxFields));
  }
  const std::string sort = text_or(call.choice("sort", {"gpu", "cpu", "memory"}), "gpu");
  request.sorted_by = static_cast<size_t>(
      std::ranges::find_if(kResources, [&](const Resource& resource) { return sort == resource.name; }) -
      kResources.begin());

  const Json where = parse_json(text_or(call.text("where"), "{}"), "where");
  if (!where.is_object() || where.size() > kMaxFields + 2 ||
      !std::all_of(where.begin(), where.end(), [](const Json& value) { return value.is_string(); }))
    refuse("where", R"(must be a JSON object of fields and their values, such as {"queue": "research"})");
  request.where = string_map(where);
  if (const auto uid = request.where.extract("uid")) request.window.stream = uid.mapped();
  for (const auto& [name, value] : request.where) check_field("where", name);
  return request;
}

Json row_of(const StringMap& key, const projections::UsageSum& sum, bool exact) {
  Json row = {{"key", key}, {"jobs", sum.jobs}};
  for (size_t i = 0; i < kResources.size(); ++i) {
    const auto show = [&](projections::Amount amount) {
      return exact ? Json(fmt::to_string(amount))
                   : Json(static_cast<double>(static_cast<long double>(amount) / kResources.at(i).per_unit / kHour));
    };
    Json& amounts = row[kResources.at(i).name] = {{"total", show(sum.total(i))}};
    for (size_t use = 0; use < reduce::kUseClasses.size(); ++use)
      amounts[reduce::kUseClasses.at(use)] = show(sum.amounts.at(i).at(use));
  }
  return row;
}

Response usage_csv(std::vector<std::string> fields, const Json& items) {
  for (const char* implied : {"namespace", "uid"}) {
    const bool is_keyed = std::ranges::count(fields, "job") > 0 ||
                          (std::ranges::count(fields, "study") > 0 && implied == std::string_view("namespace"));
    if (is_keyed && std::ranges::count(fields, implied) == 0) fields.emplace_back(implied);
  }
  std::vector<std::vector<Json>> rows(items.size() + 1);
  const auto column = [&](const std::string& name, const auto&... path) {
    rows[0].emplace_back(name);
    for (size_t i = 0; i < items.size(); ++i) rows[i + 1].push_back(field(items[i], path...));
  };
  for (const auto& name : fields) column(name, "key", name);
  column("jobs", "jobs");
  for (const Resource& resource : kResources) {
    column(fmt::format("{}.total", resource.name), resource.name, "total");
    for (const char* use : reduce::kUseClasses) column(fmt::format("{}.{}", resource.name, use), resource.name, use);
  }
  return csv_response(rows, "usage.csv");
}

}  // namespace

Response get_usage(const Call& call) {
  const projections::UsageRequest request = read_request(call);
  const bool exact = call.choice("unit", {"hours", "exact"}) == "exact";
  const bool csv = call.choice("format", {"json", "csv"}) == "csv";
  const auto limit = static_cast<size_t>(call.number("limit", 1, kMaxRows).value_or(csv ? INT64_MAX : kDefaultRows));
  const projections::UsageReport report = projections::sum_usage(call.backing.store, request);
  Json items = Json::array();
  for (size_t i = 0; i < std::min(report.rows.size(), limit); ++i)
    items.push_back(row_of(report.rows[i].first, report.rows[i].second, exact));
  if (csv) return usage_csv(request.by, items);
  const size_t omitted = report.rows.size() - items.size();
  return json_response({{"since", time_json(request.window.since)},
                        {"until", time_json(request.window.until)},
                        {"by", request.by},
                        {"unit", exact ? "exact" : "hours"},
                        {"items", std::move(items)},
                        {"total", row_of({}, report.total, exact)},
                        {"omitted", omitted}});
}

}  // namespace trainledger::api
