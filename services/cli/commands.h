#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Each command returns its exit status, or throws an Error. Results go to stdout, all else to stderr.
namespace trainledger::cli {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kBadInput = 2;

// The flags of all commands. main.cc says which command takes which.
struct Flags {
  std::vector<std::string> files;
  std::vector<std::string> words;  // [KIND] NAME..., or KIND/NAME.
  std::string output;
  std::string ns;
  bool all_namespaces = false;
  std::string selector;
  std::string server;
  std::string token;
  std::string certificate_authority;

  std::string store;
  std::string data_directory;
  std::string advertise;
  std::string retain_for;
  std::string retain_size;
  std::string listen = "127.0.0.1:8080";
  double cpus = 0;
  std::string stall_after = "15m";
  std::string failure_patterns;

  std::vector<std::string> metric_labels;

  std::string kubeconfig;
  std::string context;
  bool in_cluster = false;
  std::vector<std::string> namespaces;
  std::vector<std::string> manage;
  std::string gang_scheduler;
  bool follow_output = false;
  double kube_qps = 500;
  std::string access_cache = "10s";
  std::string startup_deadline;
  std::string ttl_after_finished;
  bool plain_http = false;
  std::string lease_namespace;
  std::string tls_listen;
  std::string tls_url;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_ca;
  std::string webhook_configuration;

  std::string uid;
  std::string at;
  std::string phase;
  std::string search;
  bool deleted = false;
  bool dry_run = false;
  bool ignore_not_found = false;
  bool progress = false;
  std::string wait_for = "Succeeded";
  std::string timeout;

  std::string pod;
  std::string container;
  std::optional<int64_t> rank;
  std::optional<int64_t> attempt;
  std::optional<int64_t> tail;
  bool follow = false;
  bool erase = false;

  std::string sort;
  std::string order;
  std::optional<int64_t> limit;
  bool importance = false;
  std::string stop_trial;

  std::string window_since;
  std::string window_until;
  std::string by;
  std::string resource = "gpu";

  std::string input = "-";
  std::string stream;
  std::optional<int64_t> until;

  bool on_cluster() const { return in_cluster || !kubeconfig.empty(); }
  std::string namespace_or_default() const { return ns.empty() ? "default" : ns; }
};

int serve(const Flags& flags);
int run(const Flags& flags);
int preflight(const Flags& flags);

int apply(const Flags& flags);
int get(const Flags& flags);
int describe(const Flags& flags);
int logs(const Flags& flags);
int wait(const Flags& flags);
int suspend(const Flags& flags);
int resume(const Flags& flags);
int remove(const Flags& flags);
int trials(const Flags& flags);
int usage(const Flags& flags);

int render(const Flags& flags);
int convert(const Flags& flags);
int export_log(const Flags& flags);
int import_log(const Flags& flags);
int backup(const Flags& flags);
int restore(const Flags& flags);
int verify(const Flags& flags);
int replay(const Flags& flags);

}  // namespace trainledger::cli
