#include <netinet/in.h>
#include <sys/socket.h>

#include <deque>
#include <random>
#include <set>

#include "services/json/objects.h"
#include "services/local/collector.h"
#include "services/model/error.h"

namespace trainledger::local {
namespace {

// Below the range from which the kernel gives ports to outgoing connections.
constexpr uint16_t kFirstPort = 10'000;
constexpr uint16_t kLastPort = 29'000;

bool is_free(uint16_t port) {
  const system::File probe(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return probe && ::bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// In turn from a random start, since a job takes seconds to bind the port that it was given.
int64_t next_free_port() {
  static unsigned turn = std::random_device()() % kLastPort;
  for (int tries = 0; tries < 1000; ++tries) {
    const auto port = static_cast<uint16_t>(kFirstPort + turn++ % (kLastPort - kFirstPort));
    if (is_free(port)) return port;
  }
  throw Error(Code::kUnavailable, "no free port was found");
}

}  // namespace

std::map<int64_t, int64_t> ports_for(const ContainerContext& context) {
  const Path file = context.machine.directory.ports(context.job.uid, context.record.attempt);
  if (const auto saved = system::read_file(file))
    return parse_json(*saved, "a job's port file").get<std::map<int64_t, int64_t>>();
  std::map<int64_t, int64_t> ports;
  int64_t pods = 0;
  std::set<OwnPort> uses;
  for (const Json job_set = tree_of(context.job.job_set); const Json& replicated : replicated_jobs(job_set)) {
    pods += pod_count(replicated);
    if (takes_katib_reports(pod_spec(replicated))) uses.insert(OwnPort::kCollector);
    for (const char* list : {"initContainers", "containers"}) {
      for (const Json& container : field(pod_spec(replicated), list)) {
        for (const Json& port : field(container, "ports")) ports[integer(field(port, "containerPort"))] = 0;
        if (entry(field(container, "env"), "TF_CONFIG").is_object()) uses.insert(OwnPort::kTensorFlow);
      }
    }
  }
  for (const OwnPort use : uses) {
    for (int64_t pod = 0; pod < pods; ++pod) ports[own_port_key(use, pod)] = 0;
  }
  for (auto& [declared, chosen] : ports) chosen = next_free_port();
  if (!ports.empty()) system::write_private_file(file, dump(ports));
  return ports;
}

}  // namespace trainledger::local
