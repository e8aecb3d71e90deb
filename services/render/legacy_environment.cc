#include <fmt/core.h>
#include <re2/re2.h>

#include "services/model/strings.h"
#include "services/render/draft.h"
#include "services/render/legacy.h"

// How the ranks of a job of replicas find each other.
namespace trainledger::render {

Json legacy_environment(const Json& job, const legacy::Place& place) {
  Json env = Json::array();
  legacy::add_variable(env, "PYTHONUNBUFFERED", "1");
  legacy::framework_of(job).add_environment(job, place, env);
  return env;
}

void give_environment(Json& container, const Json& env) {
  // A variable keeps its place, and can refer only to those before it.
  if (const Json& index = entry(env, legacy::kIndexVariable);
      !index.is_null() && entry(field(container, "env"), legacy::kIndexVariable).is_null()) {
    Json& own = container.emplace("env", Json::array()).first.value();
    own.insert(own.begin(), index);
  }
  merge_env(container, env);
}

void open_legacy_port(const Json& job, const legacy::Replicas& replicas, Json& pod) {
  const legacy::Framework& framework = legacy::framework_of(job);
  if (framework.port_name == nullptr) return;
  Json& ports = (*find_entry(pod["containers"], replicas.main_container))["ports"];
  if (entry(ports, framework.port_name).is_null())
    ports.push_back({{"name", framework.port_name}, {"containerPort", framework.port}, {"protocol", "TCP"}});
}

void rename_hosts(const Json& job, Json& container, const legacy::HostOf& host_of) {
  std::vector<std::string> types;
  for (const legacy::Role& role : legacy::framework_of(job).roles) types.emplace_back(role.type);
  // Only where it stands as a host: a directory may well be named after a pod.
  const RE2 host(fmt::format(
      R"((?s)(.*?(?:^|[\s=,"']|://)){}-({})-(\d{{1,9}})(?:\.{}(?:\.svc(?:\.cluster\.local)?)?)?((?:[\s:,"'].*)?))",
      RE2::QuoteMeta(name_of(job)), join(types, "|"), RE2::QuoteMeta(namespace_of(job))));
  const auto rename = [&](Json& value) {
    std::string done, rest = text(value), before, type, after;
    for (int64_t index = 0; RE2::FullMatch(rest, host, &before, &type, &index, &after); rest = after)
      done += before + host_of(type, index);
    if (!done.empty()) value = done + rest;
  };
  for (const auto& part : container.items()) {
    if (part.key() != "command" && part.key() != "args" && part.key() != "env") continue;
    for (Json& item : part.value()) {
      if (item.is_string() || item.contains("value")) rename(item.is_string() ? item : item["value"]);
    }
  }
}

}  // namespace trainledger::render
