#include "api/call.h"

#include <fmt/core.h>

#include <algorithm>

#include "services/model/strings.h"

namespace trainledger::api {
namespace {

[[noreturn]] void refuse(const std::string& name, const std::string& message) {
  throw Error(Code::kBadRequest, name + ": " + message, {{name, message}});
}

}  // namespace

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
  if (!ns.empty() && !allowed.everything && !allowed.namespaces.contains(ns)) {
    throw Error(Code::kForbidden,
                fmt::format("{} may not read {} in namespace {}", caller.name,
                            permission == engine::Permission::kReadOutput ? "pods/log" : "trainjobs", ns));
  }
  return allowed;
}

bool Call::may_read_output(const storage::JobRow& job) const {
  return backing.platform.scope(caller, engine::Permission::kReadOutput, job.ns).admits(job.ns, job.created_at);
}

storage::JobRow Call::find_job(engine::Permission permission) const {
  storage::JobQuery query{.scope = scope(permission, text("namespace")),
                          .uid = text("uid"),
                          .ns = text("namespace"),
                          .name = text("name"),
                          .newest_first = true,
                          .limit = 1};
  const engine::Moment until = moment();
  for (auto rows = backing.store.jobs(query); !rows.empty(); rows = backing.store.jobs(query)) {
    storage::JobRow& row = rows.front();
    if (!parameters.contains("at")) return std::move(row);
    if (row.first_position <= until.position && backing.store.stream_events(row.stream, 0, 1).at(0).time <= until.time)
      return std::move(row);
    query.after = {row.created_at, row.first_position};
  }
  throw Error(Code::kNotFound, fmt::format("job {}/{} was not found{}", query.ns, query.name,
                                           parameters.contains("at") ? " at that moment" : ""));
}

engine::Moment Call::moment() const {
  if (!parameters.contains("at")) return {};
  if (const auto position = parse_integer(text("at"))) return {.position = *position};
  return {.time = time("at")};
}

reduce::Job Call::load(const storage::JobRow& job) const {
  return engine::load_job(backing.store, job.stream, moment()).job;
}

Position Call::last_position(const storage::JobRow& job) const {
  return parameters.contains("at") ? load(job).position : storage::kEnd;
}

std::string without_output(const std::string& view) {
  if (!contains(view, R"("lastOutput":")")) return view;
  Json job = parse_json(view, "a stored job");
  const auto clear = [](Json& failure) {
    if (failure.is_object()) failure["lastOutput"] = nullptr;
  };
  clear(job["failure"]);
  for (Json& attempt : job["attempts"]) clear(attempt["failure"]);
  return dump(job);
}

}  // namespace trainledger::api
