#include "services/model/pod.h"

#include "services/model/quantity.h"

namespace trainledger {

void describe_pod_spec(const Json& spec, Pod& pod) {
  pod.cpu_millis = requested_by_pod(spec, "cpu");
  pod.memory_bytes = whole_units(requested_by_pod(spec, "memory"));
  for (const bool init : {true, false}) {
    for (const Json& container : field(spec, init ? "initContainers" : "containers")) {
      pod.containers.push_back({.name = text(field(container, "name")),
                                .image = text(field(container, "image")),
                                .init = init,
                                .sidecar = init && field(container, "restartPolicy") == "Always"});
      if (pod.gpu_resource.empty()) pod.gpu_resource = requested_gpus(field(container, "resources")).resource;
    }
  }
  pod.gpus = whole_units(requested_by_pod(spec, pod.gpu_resource));
}

}  // namespace trainledger
