#include <fmt/core.h>
#include <re2/re2.h>

#include "services/cli/inputs.h"
#include "services/cli/role.h"
#include "services/model/quantity.h"
#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

std::vector<std::string> read_metric_labels(const std::vector<std::string>& given) {
  static const RE2 kLabelKey(R"(([a-z0-9.-]{1,253}/)?[A-Za-z0-9][\w.-]{0,62})");
  std::set<std::string> names;
  for (const auto& label : given) {
    if (!RE2::FullMatch(label, kLabelKey))
      throw Error(Code::kBadRequest,
                  fmt::format("--metric-label: \"{}\" is not the name of a label", shorten(label, 64)));
    if (const std::string name = engine::metric_label_name(label); !names.insert(name).second)
      throw Error(Code::kBadRequest, fmt::format("--metric-label: two of them would both be {}", name));
  }
  if (given.size() > telemetry::kMaxMetricLabels)
    throw Error(Code::kBadRequest, fmt::format("--metric-label: at most {} may be given", telemetry::kMaxMetricLabels));
  const std::set<std::string> sorted(given.begin(), given.end());
  return {sorted.begin(), sorted.end()};
}

Settings read_settings(const Flags& flags) {
  const bool wants_cluster = !flags.manage.empty() || !flags.namespaces.empty() || flags.follow_output ||
                             !flags.tls_listen.empty() || !flags.context.empty();
  if (wants_cluster && !flags.on_cluster()) {
    throw Error(Code::kBadRequest,
                "--manage, --namespace, --context, --follow-output and --tls-listen need --kubeconfig or --in-cluster");
  }
  if (flags.on_cluster() && flags.cpus > 0)
    throw Error(Code::kBadRequest, "--cpus is for local jobs; a cluster has its own scheduler");
  if (flags.on_cluster() && flags.manage.empty() && !flags.startup_deadline.empty()) {
    throw Error(Code::kBadRequest, "--startup-deadline needs --manage: an observer fails no job");
  }
  const std::set<std::string> namespaces(flags.namespaces.begin(), flags.namespaces.end());
  if (namespaces.contains("")) throw Error(Code::kBadRequest, "--namespace: must not be empty");
  return {.progress_url = flags.tls_url.substr(0, flags.tls_url.find_last_not_of('/') + 1),
          .stall_after = read_duration(flags.stall_after, "--stall-after"),
          .startup_deadline =
              flags.startup_deadline.empty() ? 0 : read_duration(flags.startup_deadline, "--startup-deadline"),
          .namespaces = {namespaces.begin(), namespaces.end()},
          .gang_scheduler = flags.gang_scheduler};
}

kubernetes::ManagerOptions read_managing(const Flags& flags) {
  const auto manages = [&](const std::string& kind) {
    return std::ranges::any_of(flags.manage,
                               [&](const std::string& given) { return given == "all" || given == lower(kind) + "s"; });
  };
  kubernetes::ManagerOptions options;
  options.webhook_configuration = flags.webhook_configuration;
  if (!flags.ttl_after_finished.empty())
    options.ttl_after_finished = read_duration(flags.ttl_after_finished, "--ttl-after-finished");
  options.train_jobs = manages(names::kTrainJob);
  for (const char* kind : {names::kExperiment, names::kOptimizationJob, names::kPyTorchJob, names::kJaxJob}) {
    if (manages(kind)) options.other_kinds.emplace_back(kind);
  }
  options.claim = {
      .lease_namespace = text_or(flags.lease_namespace, flags.in_cluster ? kubernetes::own_namespace() : "default"),
      .kinds = options.other_kinds,
      .namespaces = flags.namespaces};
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

Configuration::Configuration(const Flags& flags)
    : settings(read_settings(flags)),
      patterns(flags.failure_patterns.empty()
                   ? ""
                   : system::read_user_file(flags.failure_patterns, render::kMaxManifestBytes),
               flags.failure_patterns),
      metric_labels(read_metric_labels(flags.metric_labels)),
      access_cache(read_duration(flags.access_cache, "--access-cache")),
      cluster{settings.namespaces, flags.follow_output} {
  if (!flags.manage.empty()) cluster.manage = read_managing(flags);
  // A forgotten "d" would otherwise prune nearly everything.
  if (parse_number(flags.retain_for).value_or(0) != 0)
    throw Error(Code::kBadRequest, "--retain-for: give a unit, as in " + flags.retain_for + "d");
  if (!flags.retain_for.empty()) retention.age = read_duration(flags.retain_for, "--retain-for");
  if (!flags.retain_size.empty()) retention.store_bytes = read_size(flags.retain_size, "--retain-size");
}

}  // namespace trainledger::cli
