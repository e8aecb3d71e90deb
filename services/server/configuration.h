#pragma once

#include "services/kubernetes/cluster_backend.h"
#include "services/maintenance/retention.h"
#include "services/server/notifier.h"
#include "services/server/options.h"

namespace trainledger::server {

// What the flags say about running jobs. Throws a BadRequest that names the flag.
struct Configuration {
  explicit Configuration(const Options& flags);

  Settings settings;
  output::FailurePatterns patterns;
  std::vector<std::string> metric_labels;
  maintenance::RetentionPolicy retention;
  Millis access_cache = 0;
  std::vector<Webhook> webhooks;
  kubernetes::ClusterOptions cluster;
};

}  // namespace trainledger::server
