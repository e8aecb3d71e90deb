#pragma once

#include "services/json/json.h"

namespace trainledger {

// A Kubernetes quantity ("500m", "2Gi", "1e3", or a JSON number) in thousandths, rounded up.
// Nothing if it is malformed, negative, or does not fit.
std::optional<int64_t> parse_quantity(const Json& quantity);

// An exact spelling of `millis` thousandths; with `binary`, in the largest of Ki, Mi, Gi and Ti that fits.
std::string format_quantity(int64_t millis, bool binary = true);

// What a container's `resources` ask for, in thousandths: the request, else the limit, else 0.
int64_t requested(const Json& resources, std::string_view name);

struct Gpus {
  std::string resource;
  int64_t count = 0;
};

// The resource whose name contains "gpu" in any case: from the requests, else the limits.
Gpus requested_gpus(const Json& resources);

// What one pod holds of a resource, in thousandths: its containers together, or its largest init container.
int64_t requested_by_pod(const Json& pod_spec, std::string_view name);

constexpr int64_t whole_units(int64_t millis) { return millis / 1000 + (millis % 1000 == 0 ? 0 : 1); }

}  // namespace trainledger
