#include "services/server/configuration.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "services/json/quantity.h"
#include "services/json/utf8.h"
#include "services/model/strings.h"
#include "services/projections/tallies.h"
#include "services/render/manifest.h"
#include "services/telemetry/metrics.h"

namespace trainledger::server {
namespace {

std::vector<std::string> read_metric_labels(const std::vector<std::string>& given) {
  static const RE2 kLabelKey(R"(([a-z0-9.-]{1,253}/)?[A-Za-z0-9][\w.-]{0,62})");
  std::set<std::string> names;
  for (const auto& label : given) {
    if (!RE2::FullMatch(label, kLabelKey))
      throw Error(Code::kBadRequest,
                  fmt::format("--metric-label: \"{}\" is not the name of a label", shorten(label, 64)));
    if (const std::string name = projections::metric_label_name(label); !names.insert(name).second)
      throw Error(Code::kBadRequest, fmt::format("--metric-label: two of them would both be {}", name));
  }
  if (given.size() > telemetry::kMaxMetricLabels)
    throw Error(Code::kBadRequest, fmt::format("--metric-label: at most {} may be given", telemetry::kMaxMetricLabels));
  const std::set<std::string> sorted(given.begin(), given.end());
  return {sorted.begin(), sorted.end()};
}

Settings read_settings(const Options& flags) {
  const bool wants_cluster = !flags.managing.manage.empty() || !flags.cluster.namespaces.empty() ||
                             !flags.listeners.tls_listen.empty() || !flags.cluster.context.empty();
  if (wants_cluster && !flags.cluster.is_given()) {
    throw Error(Code::kBadRequest,
                "--manage, --namespace, --context and --tls-listen need --kubeconfig or --in-cluster");
  }
  if (flags.cluster.is_given() && (flags.jobs.cpus > 0 || flags.jobs.gpus))
    throw Error(Code::kBadRequest, fmt::format("{} is for local jobs; a cluster has its own scheduler",
                                               flags.jobs.gpus ? "--gpus" : "--cpus"));
  if (flags.cluster.is_given() && flags.managing.manage.empty() && !flags.jobs.startup_deadline.empty()) {
    throw Error(Code::kBadRequest, "--startup-deadline needs --manage: an observer fails no job");
  }
  const std::set<std::string> namespaces(flags.cluster.namespaces.begin(), flags.cluster.namespaces.end());
  if (namespaces.contains("")) throw Error(Code::kBadRequest, "--namespace: must not be empty");
  const bool learns_rhythm = flags.jobs.stall_after == kLearnedRhythm;
  return {.progress_url = flags.listeners.tls_url.substr(0, flags.listeners.tls_url.find_last_not_of('/') + 1),
          .stall_after = learns_rhythm ? 0 : read_duration(flags.jobs.stall_after, "--stall-after"),
          .startup_deadline = flags.jobs.startup_deadline.empty()
                                  ? 0
                                  : read_duration(flags.jobs.startup_deadline, "--startup-deadline"),
          .namespaces = {namespaces.begin(), namespaces.end()},
          .gang_scheduler = flags.managing.gang_scheduler,
          .learns_rhythm = learns_rhythm,
          .recovery = flags.jobs.recovery,
          .own_image = flags.managing.own_image};
}

kubernetes::ManagerOptions read_managing(const Options& flags) {
  const auto manages = [&](const std::string& kind) {
    return std::ranges::any_of(flags.managing.manage, [&](const std::string& given) {
      return given == "all" || given == find_kind(kind)->plural();
    });
  };
  kubernetes::ManagerOptions options;
  options.hooks.configuration = flags.managing.webhook_configuration;
  if (!flags.managing.ttl_after_finished.empty())
    options.ttl_after_finished = read_duration(flags.managing.ttl_after_finished, "--ttl-after-finished");
  options.own_image = flags.managing.own_image;
  options.train_jobs = manages(names::kTrainJob);
  for (const auto& kind : kinds_where(is_other_kind)) {
    if (manages(kind)) options.other_kinds.emplace_back(kind);
  }
  options.claim = {.lease_namespace = text_or(flags.managing.lease_namespace,
                                              flags.cluster.in_cluster ? kubernetes::own_namespace() : "default"),
                   .kinds = options.other_kinds,
                   .namespaces = flags.cluster.namespaces};
  if (options.train_jobs) options.claim.kinds.emplace_back(names::kTrainJob);
  return options;
}

// `parse_quantity` counts in thousandths.
int64_t read_size(const std::string& value, const char* flag_name) {
  const auto size = parse_quantity(value);
  if (!size) throw Error(Code::kBadRequest, fmt::format("{}: must be a size such as 500Mi or 20Gi", flag_name));
  return whole_units(*size);
}

}  // namespace

Configuration::Configuration(const Options& flags)
    : settings(read_settings(flags)),
      patterns(flags.jobs.failure_patterns.empty()
                   ? ""
                   : system::read_user_file(flags.jobs.failure_patterns, render::kMaxManifestBytes),
               flags.jobs.failure_patterns),
      metric_labels(read_metric_labels(flags.metric_labels)),
      access_cache(read_duration(flags.access_cache, "--access-cache")),
      cluster{settings.namespaces,
              {flags.jobs.follow_output,
               {read_size(flags.jobs.job_output_size, "--job-output-size"),
                read_size(flags.jobs.output_size, "--output-size")}}} {
  cluster.katib_db_manager = flags.managing.katib_db_manager;
  if (const auto parts = split(cluster.katib_db_manager, ':');
      !cluster.katib_db_manager.empty() && (parts.size() != 2 || !parse_integer(parts[1]) || !flags.cluster.is_given()))
    throw Error(Code::kBadRequest, "--katib-db-manager must be HOST:PORT, and needs --kubeconfig or --in-cluster");
  if (!flags.managing.manage.empty()) cluster.manage = read_managing(flags);
  for (const std::string& url : flags.notify_urls) {
    if (!url.empty()) webhooks.push_back(read_webhook(url));
  }
  // A forgotten "d" would otherwise prune nearly everything.
  if (parse_number(flags.retain_for).value_or(0) != 0)
    throw Error(Code::kBadRequest, "--retain-for: give a unit, as in " + flags.retain_for + "d");
  if (!flags.retain_for.empty()) retention.age = read_duration(flags.retain_for, "--retain-for");
  if (!flags.retain_size.empty()) retention.store_bytes = read_size(flags.retain_size, "--retain-size");
}

}  // namespace trainledger::server
