#pragma once

#include "services/json/json.h"

namespace trainledger::local {

// What a pod may need a port to itself for.
enum class OwnPort { kTensorFlow = 1, kCollector = 2 };

// The key of such a port among the job's.
inline int64_t own_port_key(OwnPort use, int64_t pod_number) { return static_cast<int64_t>(use) * 65'536 + pod_number; }

// Turns what a container would see in a cluster into what works on this machine, in its env values and arguments:
// pod host names become loopback, declared ports become the job's own, and mount paths become directories.
class Rewriter {
 public:
  Rewriter(const Json& job_set, std::map<int64_t, int64_t> ports, StringMap mounts);

  // `before` is the variable's name or the previous argument: a bare number is a port only if that ends in "port".
  std::string rewrite(std::string_view value, std::string_view before = "") const;

  int64_t own_port(const std::string& host, OwnPort use) const {
    return ports_.at(own_port_key(use, pod_numbers_.at(host)));
  }

 private:
  std::string rewrite_word(std::string_view word, std::string_view before) const;
  std::string with_own_ports(std::string_view value) const;

  std::string host_pattern_;
  std::map<std::string, int64_t> pod_numbers_;  // By host name.
  std::map<int64_t, int64_t> ports_;
  StringMap mounts_;
};

}  // namespace trainledger::local
