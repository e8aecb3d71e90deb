#pragma once

#include <atomic>

#include "services/engine/loop.h"
#include "services/engine/platform.h"
#include "services/local/admission.h"
#include "services/local/artifacts.h"
#include "services/local/container_setup.h"

namespace trainledger::local {

// The API server's part on one machine: admission, and one token, whose holder may read and run commands.
class LocalPlatform final : public engine::Platform {
 public:
  // Without a loop the store is read-only, and `refusal` says why.
  LocalPlatform(const Machine& machine, std::string token, engine::Loop* loop, std::string refusal = "")
      : machine_(machine), token_(std::move(token)), loop_(loop), refusal_(std::move(refusal)) {}

  const char* realm() const override { return "trainledger"; }
  Json review(const Json&, bool, const std::string&) override {
    throw Error(Code::kNotFound, "there are admission hooks only on a cluster");
  }
  engine::Caller authenticate(const std::string& token) override;
  storage::Scope scope(const engine::Caller&, engine::Permission, const std::string&) override { return {}; }
  bool may_read_runtimes(const engine::Caller&, const std::string&) override { return true; }
  engine::Applied apply(const engine::Caller& caller, std::vector<render::Document> objects, bool dry_run,
                        const engine::Launcher& launcher) override;
  void authorize_code(const engine::Caller&, const std::string&) override {}
  Position set_suspended(const engine::Caller& caller, const engine::ObjectRef& job, bool suspended) override;
  Position resize(const engine::Caller& caller, const engine::ObjectRef& job, int64_t size) override;
  Position stop_job(const engine::Caller& caller, const engine::ObjectRef& job) override;
  Position remove(const engine::Caller& caller, const engine::ObjectRef& object) override;
  std::string authorize_report(const std::string& token, const std::string& ns, const std::string& name) override;
  std::optional<engine::OutputChunk> read_output(const engine::Caller& caller,
                                                 const engine::OutputRequest& request) override;
  void authorize(const engine::Caller&, const char*, const engine::ObjectRef&) override {}
  bool may_list_nodes(const engine::Caller&) override { return true; }
  void authorize_quarantine(const engine::Caller&, const std::string& node) override {
    if (node == names::kLocalNode)
      throw Error(Code::kConflict, "this machine is the only node, so it is never in quarantine");
  }
  void set_cordoned(const engine::Caller&, const std::string&, bool) override {
    throw Error(Code::kBadRequest, "only a cluster's nodes can be cordoned");
  }
  void discard_output(const std::vector<std::string>& pod_uids) override {
    for (const auto& uid : pod_uids) machine_.directory.remove_output(uid);
  }
  Millis output_poll_interval() const override { return 200; }
  std::vector<engine::Artifact> artifacts(const reduce::Job& job, size_t limit) override {
    return artifacts_of(machine_.directory, job, limit);
  }
  std::function<std::string()> open_artifact(const reduce::Job& job, const std::string& path) override {
    return read_artifact(machine_.directory, job, path);
  }
  Json facts() const override;
  Health health() override;

 private:
  Position write(std::function<void(engine::Engine&)> task);

  const Machine& machine_;
  std::string token_;
  engine::Loop* loop_;
  std::string refusal_;
  bool told_about_images_ = false;  // Used on the loop's thread.
};

}  // namespace trainledger::local
