#include "services/kubernetes/hand_back.h"

#include <fmt/core.h>

#include "services/cli/flags.h"
#include "services/cli/terminal.h"
#include "services/json/objects.h"
#include "services/server/service.h"

namespace trainledger::cli {
namespace {

struct HandBackFlags {
  server::ClusterAccess cluster;

  void add_to(CLI::App& app) { add_cluster(app, cluster); }
};

int hand_back(const HandBackFlags& flags) {
  kubernetes::hand_back_replicas(
      *server::connect_to_cluster(flags.cluster), flags.cluster.namespaces, [](const Json& job) {
        print(fmt::format("{} {}/{} has stopped\n", kind_of(job), namespace_of(job), name_of(job)));
        flush_results();
      });
  print("The training operator can start now.\n");
  return kDone;
}

}  // namespace

Command hand_back_command() {
  return make_command("hand-back",
                      "Stop the pods of unfinished v1 jobs, so that the training operator can start them again",
                      "--kubeconfig ~/.kube/config", hand_back);
}

}  // namespace trainledger::cli
