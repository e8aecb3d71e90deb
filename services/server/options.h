#pragma once

#include <string>
#include <vector>

#include "services/model/recovery_options.h"
#include "services/model/time.h"
#include "services/system/files.h"

// What a service is told, as it was typed. The readers throw a BadRequest that names the flag.
namespace trainledger::server {

struct StoreOptions {
  std::string store;
  std::string data_directory;

  // The path of a SQLite file, or a postgresql:// URL.
  std::string location() const;
  // In full, and without a password.
  std::string display_name() const;
  system::Path directory() const;
};

struct ListenerOptions {
  std::string listen = "127.0.0.1:8080";
  std::string advertise;
  bool plain_http = false;
  std::string tls_listen;
  std::string tls_url;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_ca;
};

struct ClusterAccess {
  std::string kubeconfig;
  std::string context;
  bool in_cluster = false;
  std::vector<std::string> namespaces;
  double kube_qps = 500;

  bool is_given() const { return in_cluster || !kubeconfig.empty(); }
};

struct ManagingOptions {
  std::vector<std::string> manage;
  std::string gang_scheduler;
  std::string ttl_after_finished;
  std::string lease_namespace;
  std::string webhook_configuration;
  std::string own_image;
  std::string katib_db_manager;
};

struct JobOptions {
  double cpus = 0;
  std::optional<int64_t> gpus;
  std::string stall_after = kLearnedRhythm;
  bool recovery = false;
  std::string startup_deadline;
  std::string failure_patterns;
  bool follow_output = true;
  std::string output_size = "1Gi";
  std::string job_output_size = "64Mi";
};

struct Options {
  StoreOptions storage;
  ListenerOptions listeners;
  ClusterAccess cluster;
  ManagingOptions managing;
  JobOptions jobs;
  std::string retain_for;
  std::string retain_size;
  std::vector<std::string> metric_labels;
  std::vector<std::string> notify_urls;
  std::string access_cache = "10s";
  bool on_demand = false;  // A client started it, and it stops when nobody needs it.
};

Millis read_duration(const std::string& value, const char* flag_name);

}  // namespace trainledger::server
