#include <fmt/core.h>
#include <re2/re2.h>

#include "services/model/strings.h"
#include "services/render/legacy.h"

// How the ranks of a PyTorchJob or JAXJob find each other.
namespace trainledger::render {
namespace {

void add(Json& env, const char* name, const std::string& value) { env.push_back({{"name", name}, {"value", value}}); }

void add_elastic(const Json& job, const legacy::Replicas& workers, const std::string& host, Json& env) {
  const Json& elastic = field(job, "spec", "elasticPolicy");
  const int64_t least =
      integer(field(elastic, "minReplicas"), integer(field(elastic, "maxReplicas"), legacy::total_replicas(job)));
  add(env, "PET_NNODES", fmt::format("{}:{}", least, integer(field(elastic, "maxReplicas"), least)));
  add(env, "PET_RDZV_ENDPOINT",
      fmt::format("{}:{}", text_or(field(elastic, "rdzvHost"), host),
                  integer(field(elastic, "rdzvPort"), rendezvous_port(job, *workers.pod_template))));
  add(env, "PET_RDZV_BACKEND", text_or(field(elastic, "rdzvBackend"), "c10d"));
  if (elastic.contains("rdzvId")) add(env, "PET_RDZV_ID", text(elastic["rdzvId"]));
  if (elastic.contains("maxRestarts")) add(env, "PET_MAX_RESTARTS", dump(elastic["maxRestarts"]));
  std::vector<std::string> settings;
  for (const Json& setting : field(elastic, "rdzvConf"))
    settings.push_back(text(field(setting, "key")) + "=" + text(field(setting, "value")));
  if (!settings.empty()) add(env, "PET_RDZV_CONF", join(settings, ","));
  if (flag(field(elastic, "standalone"))) add(env, "PET_STANDALONE", "");
}

}  // namespace

int64_t rendezvous_port(const Json& job, const Json& pod_template) {
  const legacy::Framework& framework = legacy::framework_of(job);
  const Json& main = entry(field(pod_template, "spec", "containers"), framework.container);
  return integer(field(entry(field(main, "ports"), framework.port_name), "containerPort"), framework.port);
}

Json legacy_environment(const Json& job, const Hosts& hosts, const Json& rank) {
  const auto all = legacy::replicas_of(job);
  const int64_t total = legacy::total_replicas(job);
  const std::string port = std::to_string(rendezvous_port(job, *all.at(0).pod_template));
  Json env = Json::array();
  add(env, "PYTHONUNBUFFERED", "1");
  if (kind_of(job) == names::kJaxJob) {
    add(env, "COORDINATOR_ADDRESS", hosts.first);
    add(env, "COORDINATOR_PORT", port);
    add(env, "NUM_PROCESSES", std::to_string(total));
    env.push_back({{"name", "PROCESS_ID"}, {"valueFrom", rank}});
    return env;
  }
  const std::string processes = text_or(field(job, "spec", "nprocPerNode"), "auto");
  if (legacy::has_master(job)) {
    for (const char* name : {"MASTER_ADDR", "PET_MASTER_ADDR"}) add(env, name, hosts.first);
    for (const char* name : {"MASTER_PORT", "PET_MASTER_PORT"}) add(env, name, port);
    add(env, "WORLD_SIZE", std::to_string(total * parse_integer(processes).value_or(1)));
    for (const char* name : {"RANK", "PET_NODE_RANK"}) env.push_back({{"name", name}, {"valueFrom", rank}});
  }
  const Json& deprecated = field(job, "spec", "elasticPolicy", "nProcPerNode");
  add(env, "PET_NPROC_PER_NODE", deprecated.is_null() ? processes : dump(deprecated));
  if (legacy::is_elastic(job)) {
    add_elastic(job, all.back(), hosts.first_worker, env);
  } else {
    add(env, "PET_NNODES", std::to_string(total));
  }
  return env;
}

void rename_hosts(const Json& job, Json& container,
                  const std::function<std::string(const std::string& type, int64_t index)>& host_of) {
  // Only where it stands as a host: a directory may well be named after a pod.
  const RE2 host(fmt::format(
      R"((?s)(.*?(?:^|[\s=,"']|://)){}-(master|worker)-(\d{{1,9}})(?:\.{}(?:\.svc(?:\.cluster\.local)?)?)?((?:[\s:,"'].*)?))",
      RE2::QuoteMeta(name_of(job)), RE2::QuoteMeta(namespace_of(job))));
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
