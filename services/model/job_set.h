#pragma once

#include "services/model/names.h"
#include "services/model/object.h"

// What the core reads in a JobSet and its Service.
namespace trainledger {

struct ContainerSpec {
  std::string name;
  std::vector<std::string> command;
  std::vector<std::string> args;
  std::vector<NamedValue> env;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("args", self.args);
    visit("command", self.command);
    visit("env", self.env);
    visit("name", self.name);
  }
};

struct ReplicatedJob {
  std::string name;
  std::string role;
  int64_t replicas = 1;
  int64_t parallelism = 1;
  int64_t grace_seconds = 30;
  StringMap node_selector;
  std::vector<ContainerSpec> containers;

  int64_t pod_count() const { return replicas * parallelism; }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("/template/metadata/labels/trainer.kubeflow.org~1trainjob-ancestor-step", self.role);
    visit("/template/spec/parallelism", self.parallelism);
    visit("/template/spec/template/spec/containers", self.containers);
    visit("/template/spec/template/spec/nodeSelector", self.node_selector);
    visit("/template/spec/template/spec/terminationGracePeriodSeconds", self.grace_seconds);
    visit("name", self.name);
    visit("replicas", self.replicas);
  }
};

struct JobSetSpec {
  std::optional<bool> suspend;
  std::optional<int64_t> ttl_seconds_after_finished;
  bool has_hostnames = true;
  std::string subdomain;
  std::vector<ReplicatedJob> replicated_jobs;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("/network/enableDNSHostnames", self.has_hostnames);
    visit("/network/subdomain", self.subdomain);
    visit("replicatedJobs", self.replicated_jobs);
    visit("suspend", self.suspend);
    visit("ttlSecondsAfterFinished", self.ttl_seconds_after_finished);
  }
};

// Of one replicated job's Jobs.
struct JobCounts {
  std::string name;
  int64_t active = 0;
  int64_t failed = 0;
  int64_t ready = 0;
  int64_t succeeded = 0;
  int64_t suspended = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("active", self.active, Spelling::kAlways);
    visit("failed", self.failed, Spelling::kAlways);
    visit("name", self.name, Spelling::kAlways);
    visit("ready", self.ready, Spelling::kAlways);
    visit("succeeded", self.succeeded, Spelling::kAlways);
    visit("suspended", self.suspended, Spelling::kAlways);
  }
  bool operator==(const JobCounts&) const = default;
};

struct JobSetStatus {
  Conditions conditions;
  int64_t restarts = 0;
  std::vector<JobCounts> counts;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("conditions", self.conditions);
    visit("replicatedJobsStatus", self.counts);
    visit("restarts", self.restarts);
  }
};

struct JobSet : Object<JobSetSpec, JobSetStatus> {
  bool suspended() const { return spec->suspend.value_or(false); }
  bool has_ended() const { return condition("Completed") != nullptr || condition("Failed") != nullptr; }
  std::string subdomain() const { return or_else(spec->subdomain, name()); }

  // One without a name if there is none.
  const ReplicatedJob& replicated_job(std::string_view name) const { return find(name, &ReplicatedJob::name); }
  const ReplicatedJob& trainer() const { return find(names::kTrainerRole, &ReplicatedJob::role); }

 private:
  const ReplicatedJob& find(std::string_view wanted, std::string ReplicatedJob::* by) const {
    static const ReplicatedJob kNone;
    const auto found = std::ranges::find(spec->replicated_jobs, wanted, by);
    return found != spec->replicated_jobs.end() ? *found : kNone;
  }
};

// What the log keeps of a Service.
struct ServiceSpec {
  std::optional<std::string> cluster_ip;
  std::optional<StringMap> selector;
  std::optional<bool> publish_not_ready_addresses;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("clusterIP", self.cluster_ip);
    visit("publishNotReadyAddresses", self.publish_not_ready_addresses);
    visit("selector", self.selector);
  }
  bool operator==(const ServiceSpec&) const = default;
};

}  // namespace trainledger
