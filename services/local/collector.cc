#include "services/local/collector.h"

#include <fmt/core.h>
#include "services/json/objects.h"
#include "services/preload/katib.h"

namespace trainledger::local {
namespace {

std::string port_flag(int64_t port) { return fmt::format("--katib-port={}", port); }

}  // namespace

bool takes_katib_reports(const Json& pod_spec) {
  return holds(field(entry(field(pod_spec, "initContainers"), names::kCollectorContainer), "args"),
               port_flag(names::kKatibDbManagerPort));
}

void connect_collector(const ContainerContext& context, const Rewriter& rewriter, Launch& launch) {
  const bool is_collector = field(context.container, "name") == names::kCollectorContainer;
  // The supervisor, which is this program too, starts it.
  if (is_collector) launch.command.insert(launch.command.begin(), "/proc/self/exe");
  if (!takes_katib_reports(field(context.pod_template, "spec"))) return;
  const Pod& pod = context.record.pod;
  const int64_t port = rewriter.own_port(
      pod_hostname(tree_of(context.job.job_set), pod.replicated_job, pod.job_index, context.job.index_in_job(pod)),
      OwnPort::kCollector);
  if (is_collector) {
    launch.command.back() = port_flag(port);
    return;
  }
  const Path file = context.machine.directory.pod(pod.uid) / "volumes" / ".namespace";
  system::write_private_file(file, context.job.ns());
  launch.environment[preload::kNamespaceFileVariable] = std::filesystem::absolute(file);
  launch.environment[preload::kCollectorPortVariable] = std::to_string(port);
  launch.environment["GRPC_DNS_RESOLVER"] = "native";  // Its own resolver does not ask the C library.
  launch.environment["no_grpc_proxy"] = fmt::format("{},{}", launch.environment["no_proxy"], names::kKatibDbManager);
}

}  // namespace trainledger::local
