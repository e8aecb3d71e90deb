#pragma once

#include "services/kubernetes/access.h"
#include "services/kubernetes/cluster_backend.h"

namespace trainledger::kubernetes {

// Kubernetes decides who may do what, and every write goes to the API server as the caller.
class ClusterPlatform final : public engine::Platform {
 public:
  // Without a backend the store is read-only, and `refusal` says why. Without that too, this is a follower.
  ClusterPlatform(Client& client, const storage::Store& store, ClusterBackend* backend, Millis access_cache,
                  std::string refusal = "", std::function<std::string()> hook_secret = nullptr)
      : client_(client),
        store_(store),
        backend_(backend),
        access_(client, access_cache),
        refusal_(std::move(refusal)),
        hook_secret_(std::move(hook_secret)) {}

  const char* realm() const override { return "kubernetes"; }
  engine::Caller authenticate(const std::string& token) override;
  storage::Scope scope(const engine::Caller& caller, engine::Permission permission, const std::string& ns) override;
  bool may_read_runtimes(const engine::Caller& caller, const std::string& ns) override;
  engine::Applied apply(const engine::Caller& caller, std::vector<render::Document> objects, bool dry_run,
                        const engine::Launcher& launcher) override;
  void authorize_code(const engine::Caller& caller, const std::string& ns) override;
  Position set_suspended(const engine::Caller& caller, const engine::ObjectRef& job, bool suspended) override;
  Position resize(const engine::Caller& caller, const engine::ObjectRef& job, int64_t size) override;
  Position stop_job(const engine::Caller& caller, const engine::ObjectRef& job) override;
  void discard_output(const std::vector<std::string>& /*pod_uids*/) override {}  // The kubelet keeps it.
  Position remove(const engine::Caller& caller, const engine::ObjectRef& object) override;
  std::string authorize_report(const std::string& token, const std::string& ns, const std::string& name) override;
  void authorize(const engine::Caller& caller, const char* verb, const engine::ObjectRef& job) override;
  bool may_list_nodes(const engine::Caller& caller) override {
    return access_.allows(caller.identity, {"list", "", "nodes"}, "");
  }
  void authorize_quarantine(const engine::Caller& caller, const std::string& node) override;
  void set_cordoned(const engine::Caller& caller, const std::string& node, bool cordoned) override;
  Json review(const Json& request, bool mutate, const std::string& secret) override;
  std::optional<engine::OutputChunk> read_output(const engine::Caller& caller,
                                                 const engine::OutputRequest& request) override;
  Millis output_poll_interval() const override { return kSecond; }
  std::vector<engine::Artifact> artifacts(const reduce::Job& /*job*/, size_t /*limit*/) override { return {}; }
  std::function<std::string()> open_artifact(const reduce::Job& /*job*/, const std::string& /*path*/) override {
    throw Error(Code::kNotFound, "on a cluster only the addresses of artifacts are kept; fetch the files from there");
  }
  Json facts() const override { return Json::object(); }
  Health health() override;

 private:
  ClusterBackend& backend() const;
  bool is_ours(const std::string& kind, const std::string& ns) const;
  std::vector<std::string> workloads_of(const storage::JobRow& job);
  Position patch_job(const engine::Caller& caller, const engine::ObjectRef& job, Json patch);
  Json apply_one(const engine::Caller& caller, const Json& object, bool dry_run, std::string& action);
  // Puts what the API server answered into the log, ahead of the watch.
  Position record(const engine::Caller& caller, const Json& object) const;

  Client& client_;
  const storage::Store& store_;
  ClusterBackend* backend_;
  Access access_;
  std::string refusal_;
  std::function<std::string()> hook_secret_;
};

}  // namespace trainledger::kubernetes
