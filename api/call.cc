#include "api/call.h"

#include <fmt/core.h>

#include <algorithm>

#include "services/json/utf8.h"
#include "services/model/strings.h"

namespace trainledger::api {
namespace {

std::optional<std::pair<Millis, Position>> read_continue(const std::string& token) {
  if (token.empty()) return std::nullopt;
  const auto parts = split(token, '.');
  const auto created = parts.size() == 2 ? parse_integer(parts[0]) : std::nullopt;
  const auto position = created ? parse_integer(parts[1]) : std::nullopt;
  if (!position) throw Error(Code::kBadRequest, "continue: must be the value that the previous page gave");
  return std::pair(*created, *position);
}

bool is_about_studies(engine::Permission permission) {
  return permission == engine::Permission::kReadStudy || permission == engine::Permission::kListStudies;
}

}  // namespace

void refuse(const std::string& parameter, const std::string& message) {
  throw Error(Code::kBadRequest, parameter + ": " + message, {{parameter, message}});
}

std::string Call::text(const std::string& name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? "" : found->second;
}

std::string Call::choice(const std::string& name, const std::vector<std::string>& allowed) const {
  std::string value = text(name);
  if (!value.empty() && std::ranges::find(allowed, value) == allowed.end())
    refuse(name, "must be one of " + join(allowed, ", "));
  return value;
}

std::string Call::kind(bool of_study) const {
  return text("kind").empty() ? "" : choice("kind", kinds_where(of_study ? is_study_kind : is_job_kind));
}

std::optional<int64_t> Call::number(const std::string& name, int64_t minimum, int64_t maximum) const {
  if (!parameters.contains(name)) return std::nullopt;
  const auto value = parse_integer(text(name));
  if (!value || *value < minimum || *value > maximum)
    refuse(name, fmt::format("must be a whole number from {} to {}", minimum, maximum));
  return value;
}

std::optional<bool> Call::flag(const std::string& name) const {
  if (!parameters.contains(name)) return std::nullopt;
  if (text(name) != "true" && text(name) != "false") refuse(name, "must be one of true, false");
  return text(name) == "true";
}

Millis Call::time(const std::string& name) const {
  if (!parameters.contains(name)) return 0;
  std::string value = text(name);
  std::ranges::replace(value, ' ', '+');  // The plus of an offset that was not encoded.
  const auto parsed = parse_time(value);
  if (!parsed)
    refuse(name, fmt::format("must be {}a time such as 2026-01-02T03:04:05Z", name == "at" ? "a position, or " : ""));
  return std::max<Millis>(*parsed, 1);
}

storage::Scope Call::scope(engine::Permission permission, const std::string& ns) const {
  storage::Scope allowed = backing.platform.scope(caller, permission, ns);
  if (!ns.empty() && !allowed.reaches(ns)) {
    throw Error(Code::kForbidden, fmt::format("{} may not read {} in namespace {}", caller.name,
                                              permission == engine::Permission::kReadOutput ? "pods/log"
                                              : is_about_studies(permission) ? "experiments or optimizationjobs"
                                                                             : "trainjobs",
                                              ns));
  }
  require_watched(ns);
  return allowed;
}

void Call::require_watched(const std::string& ns) const {
  const auto& watched = backing.namespaces;
  if (!ns.empty() && !watched.empty() && std::ranges::count(watched, ns) == 0 &&
      std::ranges::count(backing.store.namespaces(), ns) == 0)
    throw Error(Code::kNotFound,
                fmt::format("namespace {} is not watched, so nothing is known of it", shorten(ns, 64)));
}

engine::Loop& Call::loop() const {
  if (backing.loop == nullptr) throw Error(Code::kForbidden, "the store is read-only");
  return *backing.loop;
}

bool Call::may_read_output(const storage::JobRow& job) const {
  return backing.platform.scope(caller, engine::Permission::kReadOutput, job.ns).admits(job.ns, job.created_at);
}

storage::JobRow Call::find_job(engine::Permission permission) const {
  storage::JobQuery query{.scope = scope(permission, text("namespace")),
                          .uid = text("uid"),
                          .ns = text("namespace"),
                          .name = text("name"),
                          .kind = kind(is_about_studies(permission)),
                          .newest_first = true,
                          .limit = 1};
  catch_up();
  const engine::Moment until = moment();
  const bool study = is_about_studies(permission);
  const auto select = [&] { return study ? backing.store.studies(query) : backing.store.jobs(query); };
  for (auto rows = select(); !rows.empty(); rows = select()) {
    storage::JobRow& row = rows.front();
    if (!parameters.contains("at")) return std::move(row);
    if (row.first_position <= until.position && backing.store.stream_events(row.stream, 0, 1).at(0).time <= until.time)
      return std::move(row);
    query.after = {row.created_at, row.first_position};
  }
  throw Error(Code::kNotFound, fmt::format("{} {}/{} was not found{}", study ? "study" : "job", query.ns, query.name,
                                           parameters.contains("at") ? " at that moment" : ""));
}

storage::StudyRow Call::find_study() const { return find_job(engine::Permission::kReadStudy); }

storage::JobQuery Call::list_query(engine::Permission permission, const std::vector<std::string>& phases) const {
  return {.scope = scope(permission, text("namespace")),
          .ns = text("namespace"),
          .name = text("name"),
          .kind = text("kind"),
          .phase = enum_named<Phase>(choice("phase", phases)),
          .runtime = text("runtime"),
          .node = text("node"),
          .selector = Selector(text("labelSelector")),
          .deleted = flag("deleted"),
          .since = time("since"),
          .until = time("until"),
          .newest_first = choice("order", {"oldest", "newest"}) == "newest",
          .after = read_continue(text("continue")),
          .limit = static_cast<size_t>(number("limit", 1, kMaxPage).value_or(kDefaultPage)) + 1,
          .search = lower(text("search")),
          .tag = text("tag")};
}

engine::Moment Call::moment() const {
  if (!parameters.contains("at")) return {};
  if (const auto position = parse_integer(text("at"))) return {.position = *position};
  return {.time = time("at")};
}

reduce::Job Call::load(const storage::JobRow& job) const {
  return engine::load_job(backing.store, job.stream, moment());
}

Position Call::last_position(const storage::JobRow& job) const {
  return parameters.contains("at") ? load(job).position : storage::kEnd;
}

Response page_response(const storage::JobQuery& query, const std::vector<storage::JobRow>& rows,
                       const std::function<std::string(const storage::JobRow&)>& view_of) {
  const size_t limit = query.limit - 1;
  std::string items;
  for (size_t i = 0; i < std::min(rows.size(), limit); ++i) items.append(i == 0 ? "" : ",").append(view_of(rows[i]));
  const std::string next =
      rows.size() > limit ? fmt::format("{}.{}", rows[limit - 1].created_at, rows[limit - 1].first_position) : "";
  return {.body = fmt::format(R"({{"continue":"{}","items":[{}]}})", next, items)};
}

}  // namespace trainledger::api
