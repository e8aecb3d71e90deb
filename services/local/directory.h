#pragma once

#include "services/json/json.h"
#include "services/system/files.h"

namespace trainledger::local {

using system::Path;

// The directory beside the store that holds what the log must not: pods' files and output, Secrets, our key.
class Directory {
 public:
  explicit Directory(Path root);

  Path pod(const std::string& uid) const { return root_ / "pods" / safe(uid); }
  Path output(const std::string& pod_uid, const std::string& container) const {
    return pod(pod_uid) / "output" / safe(container);
  }
  Path ports(const std::string& job_uid, int64_t attempt) const {
    return root_ / "ports" / (safe(job_uid) + "." + std::to_string(attempt));
  }
  // A rank's working directory, which outlasts its pods.
  Path work(const std::string& job_uid, const std::string& rank) const { return work(job_uid) / safe(rank); }
  Path work(const std::string& job_uid) const { return root_ / "jobs" / safe(job_uid); }
  // What all the ranks of a job may write their results to. No rank's directory has a name without a hyphen.
  Path results(const std::string& job_uid) const { return work(job_uid) / "output"; }
  Path claim(const std::string& ns, const std::string& name) const { return root_ / "claims" / safe(ns) / safe(name); }

  void remove_output(const std::string& pod_uid) const;
  // All the files of a job whose history is gone.
  void remove_job(const std::string& job_uid, int64_t attempts, const std::vector<std::string>& pod_uids) const;

  // A Secret's values, decoded.
  std::optional<StringMap> secret(const std::string& ns, const std::string& name) const;
  void save_secret(const std::string& ns, const std::string& name, const StringMap& values) const;
  void remove_secret(const std::string& ns, const std::string& name) const;

  // The directory and environment from which a job or study was submitted; null if they are not known.
  Json launcher(const std::string& uid) const;
  void save_launcher(const std::string& uid, const Json& context) const;

  // The token with which a job's pods report progress. It names the job, and is signed with our key.
  std::string pod_token(const std::string& ns, const std::string& name, const std::string& uid) const;
  struct TokenOwner {
    std::string ns;
    std::string name;
    std::string uid;
  };
  std::optional<TokenOwner> owner_of(const std::string& token) const;

 private:
  // Names can come from an imported log, so none is trusted to stay inside its directory.
  static std::string safe(const std::string& name);

  Path root_;
  std::string key_;
};

// The files of all pods' output, relative to a Directory's root.
std::vector<Path> output_files(const Path& root);
bool is_output_file(const Path& relative);

// The values of a Secret or ConfigMap manifest, decoded. Throws an Invalid error for bad base64.
StringMap decoded_values(const Json& object);

}  // namespace trainledger::local
