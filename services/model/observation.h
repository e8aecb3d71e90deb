#pragma once

#include "services/model/pod.h"

namespace trainledger {

// One observation of an object, cut down to what the log keeps of it.
struct Observation {
  std::string kind;
  std::string ns;
  std::string name;
  std::string uid;
  int64_t version = 0;              // Its resourceVersion; 0 where there is none to compare.
  std::vector<std::string> owners;  // UIDs through which it may belong to a job.
  Json object;
  bool deleted = false;
  bool inferred = false;  // The deletion was not seen: the object was missing later.
  bool listed = false;    // From a list, so what led up to it was not seen.
  bool rewound = false;   // The cluster was restored from a backup, so it is current although its version is lower.
  std::string actor;
};

// Nothing if the object can have no bearing on a job or study.
std::optional<Observation> observation_of(const Json& object, bool deleted = false);

Observation observation_of(const Pod& pod, const std::string& ns, bool deleted = false);

}  // namespace trainledger
