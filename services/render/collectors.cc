#include "services/render/collectors.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "services/json/utf8.h"
#include "services/model/arguments.h"
#include "services/model/strings.h"
#include "services/render/merge.h"
#include "services/render/schema.h"

namespace trainledger::render {
namespace {

constexpr int64_t kPrometheusPort = 8080;

// Why a pattern cannot be a filter of metrics; empty if it can.
std::string filter_fault(const std::string& pattern) {
  const RE2 filter(pattern, RE2::Quiet);
  if (!filter.ok()) return "is not a regular expression: " + shorten(filter.error(), 100);
  return filter.NumberOfCapturingGroups() < 2 ? "needs two groups: the metric's name and its value" : "";
}

std::string kind_of_collector(const Json& collector) {
  return text_or(field(collector, "collector", "kind"), "StdOut");
}

bool has_sidecar(const std::string& kind) { return kind != "StdOut" && kind != "File" && kind != "None"; }

std::string katib_port_flag() { return fmt::format("--katib-port={}", names::kKatibDbManagerPort); }

int64_t scraped_port(const Json& collector) {
  const Json& port = field(collector, "source", "httpGet", "port");
  return port.is_string() ? parse_integer(text(port)).value_or(0) : integer(port);
}

void check_source(const Json& collector, const std::string& path, Rules& rules) {
  const std::string kind = kind_of_collector(collector);
  const Json& file = field(collector, "source", "fileSystemPath");
  const std::string& given = text(field(file, "path"));
  if (kind == "File" || (kind == "Custom" && !file.is_null() && field(file, "kind") != "Directory")) {
    rules.require(field(file, "kind") == "File" && is_path_below_directory(given), path + ".source.fileSystemPath",
                  "must be of kind File, with an absolute path below a directory, such as /var/log/katib/metrics.log");
  } else if (kind == "TensorFlowEvent" || (kind == "Custom" && !file.is_null())) {
    rules.require(field(file, "kind") == "Directory" && is_path_below_directory(without_last_slash(given) + "/x"),
                  path + ".source.fileSystemPath", "must be of kind Directory, with an absolute path");
  }
  if (kind == "PrometheusMetric") {
    rules.require(scraped_port(collector) > 0 && scraped_port(collector) <= UINT16_MAX, path + ".source.httpGet.port",
                  "must be a port's number");
    rules.require(text(field(collector, "source", "httpGet", "path")).starts_with('/'), path + ".source.httpGet.path",
                  "must begin with /");
  }
  if (kind != "Custom") return;
  Json container = field(collector, "collector", "customCollector");
  if (!rules.require(container.is_object(), path + ".collector.customCollector", "is required")) return;
  for (const FieldError& error : check_schema(container, "Container"))
    rules.require(false, path + ".collector.customCollector." + error.field, error.message);
}

// It asks for no resources, so that a trial fits its quota as before.
void add_sidecar(const Json& arguments, const std::string& image, const Json& main, Json& pod_spec) {
  Json sidecar = pick(main, {"securityContext"});
  sidecar.update(
      {{"name", names::kCollectorContainer}, {"image", image}, {"restartPolicy", "Always"}, {"args", {"collect"}}});
  sidecar["resources"] = {{"requests", {{"cpu", "0"}, {"memory", "0"}}},
                          {"limits", {{"cpu", "500m"}, {"memory", "256Mi"}}}};
  for (const Json& word : arguments) sidecar["args"].push_back(without_expansion(text(word)));
  for (const Json& mount : field(main, "volumeMounts")) {
    if (holds(arguments, "--events=" + text(field(mount, "mountPath")))) sidecar["volumeMounts"].push_back(mount);
  }
  pod_spec["initContainers"].push_back(std::move(sidecar));
  if (!holds(arguments, katib_port_flag())) return;
  // Katib's clients find its database by name. Here that name is the pod's own, so no report leaves the pod.
  const std::string host = names::kKatibDbManager;
  pod_spec["hostAliases"].push_back(
      {{"ip", "127.0.0.1"},
       {"hostnames", {host, host + ".svc", host + ".svc.cluster.local", host.substr(0, host.find('.'))}}});
}

Json sidecar_arguments(const Json& collector, const MeasureRule& rule) {
  const std::string kind = kind_of_collector(collector);
  if (kind == "Push" || kind == "Custom") return Json::array({katib_port_flag()});
  Json arguments = Json::array({"--metric=" + rule.objective});
  for (const std::string& metric : rule.metrics) arguments.push_back("--metric=" + metric);
  arguments.push_back(kind == "TensorFlowEvent" ? "--events=" + collected_directory(collector)
                                                : fmt::format("--scrape=http://127.0.0.1:{}{}", scraped_port(collector),
                                                              text(field(collector, "source", "httpGet", "path"))));
  return arguments;
}

}  // namespace

bool is_path_below_directory(const std::string& path) {
  static const RE2 kPath(R"((/[\w.+@=-]+){2,})");
  return RE2::FullMatch(path, kPath);
}

std::string without_last_slash(std::string path) {
  if (path.ends_with('/')) path.pop_back();
  return path;
}

void default_collector(Json& collector) {
  collector["collector"].emplace("kind", "StdOut");
  const std::string kind = kind_of_collector(collector);
  if (kind == "PrometheusMetric") {
    collector["source"]["httpGet"].emplace("path", "/metrics");
    collector["source"]["httpGet"].emplace("port", kPrometheusPort);
  }
  if (kind != "File" && kind != "TensorFlowEvent") return;
  Json& file = collector["source"]["fileSystemPath"];
  file.emplace("path", kind == "File" ? "/var/log/katib/metrics.log" : "/var/log/katib/tfevent/");
  file.emplace("kind", kind == "File" ? "File" : "Directory");
  if (kind == "File") file.emplace("format", "TEXT");
}

void read_collector(const Json& collector, MeasureRule& rule, Rules& rules) {
  const std::string path = "spec.metricsCollectorSpec";
  const std::string kind = kind_of_collector(collector);
  rule.ignores_output = kind == "None";
  check_source(collector, path, rules);
  if (has_sidecar(kind)) {
    rule.container = names::kCollectorContainer;
    return;
  }
  const Json& file = field(collector, "source", "fileSystemPath");
  const Json& filters = field(collector, "source", "filter", "metricsFormat");
  rules.at_most(filters, kMaxFilters, path + ".source.filter.metricsFormat");
  rules.require(filters.empty() || field(file, "format") != "JSON", path + ".source.filter",
                "cannot be used with the JSON format");
  for (const Json& filter : filters) {
    const std::string fault = filter_fault(text(filter));
    rules.require(fault.empty(), fmt::format("{}.source.filter.metricsFormat[{}]", path, rule.filters.size()), fault);
    rule.filters.push_back(text(filter));
  }
}

std::string collected_directory(const Json& collector) {
  const std::string kind = kind_of_collector(collector);
  if (kind != "File" && kind != "TensorFlowEvent" && kind != "Custom") return "";
  const Json& file = field(collector, "source", "fileSystemPath");
  const std::string& path = text(field(file, "path"));
  return field(file, "kind") == "Directory" ? without_last_slash(path) : path.substr(0, path.rfind('/'));
}

void add_collector(const Json& collector, const MeasureRule& rule, const Json& main, Json& pod_spec) {
  if (!has_sidecar(kind_of_collector(collector))) return;
  add_sidecar(sidecar_arguments(collector, rule), names::kOwnImage, main, pod_spec);
  if (kind_of_collector(collector) != "Custom") return;
  Json custom = field(collector, "collector", "customCollector");
  if (const Json& mount = entry(field(main, "volumeMounts"), collected_directory(collector), "mountPath");
      !mount.is_null())
    upsert(custom["volumeMounts"], mount, "mountPath");
  pod_spec["containers"].push_back(std::move(custom));
  pod_spec["shareProcessNamespace"] = true;  // It waits for the trial's processes to end.
}

void annotate_with_collector(const Json& collector, const MeasureRule& rule, Json& train_job) {
  if (kind_of_collector(collector) == "Custom")
    throw Error(FieldErrors{{"kind",
                             "a TrainJob cannot add the container of a Custom collector; put that in its runtime, and "
                             "use the Push collector"}});
  if (has_sidecar(kind_of_collector(collector)))
    train_job["metadata"]["annotations"][names::kCollectorAnnotation] = dump(sidecar_arguments(collector, rule));
}

void add_annotated_collector(Draft& draft, const std::string& own_image) {
  const std::string& given = annotation_of(draft.job, names::kCollectorAnnotation);
  if (given.empty()) return;
  const Json arguments = Json::accept(given) ? parse_json(given, names::kCollectorAnnotation) : Json();
  const Json* trainer = draft.trainer_container();
  if (trainer != nullptr && arguments.is_array())
    return add_sidecar(arguments, or_else(own_image, names::kOwnImage), *trainer,
                       mutable_pod_template(*draft.job_with_role(names::kTrainerRole))["spec"]);
  draft.errors.push_back({fmt::format("metadata.annotations.{}", names::kCollectorAnnotation),
                          "is written by a study, for a runtime that has a trainer"});
}

}  // namespace trainledger::render
