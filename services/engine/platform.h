#pragma once

#include "services/reduce/job.h"
#include "services/render/yaml.h"
#include "storage/rows.h"

namespace trainledger::engine {

struct Caller {
  std::string name;  // Empty only for whoever scrapes a local service.
  std::string token;
  Json identity;  // What the platform needs to decide on access.
};

enum class Permission { kReadJob, kListJobs, kReadOutput, kReadStudy, kListStudies };

struct Applied {
  Json items = Json::array();  // {kind, namespace, name, uid, action}
  std::vector<std::string> warnings;
  Position position = 0;
};

// Where the caller of an apply stands. Only a local service has a use for it.
struct Launcher {
  Json context;      // {directory, environment, leftOut, private}; null if there is none.
  std::string like;  // The job or study whose context this one changes.
};

struct Artifact {
  std::string path;
  std::string address;
  std::optional<int64_t> bytes;  // Only of one that can be read from here.
  Millis modified_at = 0;
};

struct ObjectRef {
  std::string kind;
  std::string ns;
  std::string name;
  std::string uid;  // If set, a different object of that name is left alone.
};

struct OutputRequest {
  const reduce::Job& job;
  const reduce::PodRecord& record;
  std::string container;
  std::string cursor;          // Empty to begin.
  std::optional<size_t> tail;  // Begin with this many last lines.
  size_t bytes = 0;            // About as much as is wanted.
};

struct OutputChunk {
  TimedLines lines;  // Whole ones, as long as the pod runs.
  std::string cursor;
  bool more = false;
};

// What the API needs from the place where jobs run, beyond the log: access rules, writes and pod output.
// Called from many threads. Refusals are thrown.
class Platform {
 public:
  virtual ~Platform() = default;

  // Tells a client which kind of token to bring.
  virtual const char* realm() const = 0;
  // `token` may be empty. A write is authorised by the function that makes it.
  virtual Caller authenticate(const std::string& token) = 0;
  // The jobs or studies that the caller has this permission for, within `ns` if that is set.
  virtual storage::Scope scope(const Caller& caller, Permission permission, const std::string& ns) = 0;

  // An empty `ns` asks about the cluster's own runtimes.
  virtual bool may_read_runtimes(const Caller& caller, const std::string& ns) = 0;

  virtual Applied apply(const Caller& caller, std::vector<render::Document> objects, bool dry_run,
                        const Launcher& launcher) = 0;
  // Throws unless the caller may store snapshots in this namespace, and jobs there would get them.
  virtual void authorize_code(const Caller& caller, const std::string& ns) = 0;
  virtual Position set_suspended(const Caller& caller, const ObjectRef& job, bool suspended) = 0;
  // Sets a TrainJob's number of nodes, or another job's number of Workers.
  virtual Position resize(const Caller& caller, const ObjectRef& job, int64_t size) = 0;
  // Suspends it, and marks it as not waiting to go on.
  virtual Position stop_job(const Caller& caller, const ObjectRef& job) = 0;
  virtual Position remove(const Caller& caller, const ObjectRef& object) = 0;
  // For a change that only the log takes. Throws unless the caller has this Kubernetes verb on the job.
  virtual void authorize(const Caller& caller, const char* verb, const ObjectRef& job) = 0;
  virtual bool may_list_nodes(const Caller& caller) = 0;
  // Throws unless the caller may quarantine this node, or lift that.
  virtual void authorize_quarantine(const Caller& caller, const std::string& node) = 0;
  virtual void set_cordoned(const Caller& caller, const std::string& node, bool cordoned) = 0;
  // Removes what is kept of these pods' output outside the store.
  virtual void discard_output(const std::vector<std::string>& pod_uids) = 0;
  // Checks that `token` may report for this job, and returns the job's UID if the token is bound to one.
  virtual std::string authorize_report(const std::string& token, const std::string& ns, const std::string& name) = 0;

  // The `response` to the `request` of an API server's AdmissionReview. `secret` shows that it is an API server's.
  virtual Json review(const Json& request, bool mutate, const std::string& secret) = 0;

  // Nothing if the output is no longer to be had.
  virtual std::optional<OutputChunk> read_output(const Caller& caller, const OutputRequest& request) = 0;
  virtual Millis output_poll_interval() const = 0;

  // The files that are kept here, up to `limit`.
  virtual std::vector<Artifact> artifacts(const reduce::Job& job, size_t limit) = 0;
  // Gives the next bytes at each call, and none at the end. Throws NotFound.
  virtual std::function<std::string()> open_artifact(const reduce::Job& job, const std::string& path) = 0;

  // What a client needs to know of this place, beyond its realm.
  virtual Json facts() const = 0;

  struct Measure {
    std::string name;  // Of a metric, without the prefix. One that ends in "_total" is a counter.
    std::string help;
    double value = 0;
    StringMap labels;
  };
  struct Health {
    bool ready = true;
    std::vector<std::string> notes;
    std::vector<Measure> measures;
  };
  virtual Health health() = 0;
};

}  // namespace trainledger::engine
