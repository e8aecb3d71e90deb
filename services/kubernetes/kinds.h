#pragma once

#include "services/kubernetes/client.h"
#include "services/model/observation.h"

namespace trainledger::kubernetes {

// A kind of object that bears on jobs, and how to ask for only those that do.
struct WatchedKind {
  std::string kind;
  std::vector<std::string> api_versions;  // The first that the cluster serves is used.
  bool namespaced = true;
  bool essential = false;  // Without the right to read it we are not ready.
  bool resumable = true;   // Else it is held in memory only, and listed at each start.
  bool metadata_only = false;
  StringMap selectors;
  std::string alias;                    // Its kind in the log, where another watch has the same kind.
  std::vector<std::string> needed_for;  // The kinds, besides TrainJob, that cannot be managed without it.

  const std::string& logged_kind() const { return alias.empty() ? kind : alias; }

  HttpRequest request(const std::string& api_version, const std::string& ns, StringMap query) const;
  // The items of a list, and metadata, do not say what they are.
  std::optional<Observation> observe(Json& object, const std::string& api_version, bool deleted) const;
};

// The version of a job's or study's kind that the cluster has.
std::string served_version(Client& client, const std::string& kind, const std::stop_token& stop = {});

// Owners come before what they own.
const std::vector<WatchedKind>& watched_kinds();

}  // namespace trainledger::kubernetes
