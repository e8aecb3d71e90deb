#pragma once

#include "services/json/json.h"

namespace trainledger::local {

// Turns what a container would see in a cluster into what works on this machine, in its env values and arguments:
// pod host names become loopback, declared ports become the job's own, and mount paths become directories.
class Rewriter {
 public:
  Rewriter(const Json& job_set, std::map<int64_t, int64_t> ports, StringMap mounts);

  // `before` is the variable's name or the previous argument: a bare number is a port only if that ends in "port".
  std::string rewrite(std::string_view value, std::string_view before = "") const;

 private:
  std::string rewrite_word(std::string_view word, std::string_view before) const;

  std::string host_pattern_;
  std::map<int64_t, int64_t> ports_;
  StringMap mounts_;
};

}  // namespace trainledger::local
