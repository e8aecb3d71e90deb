#pragma once

#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/server/presence.h"
#include "services/system/http_client.h"

namespace trainledger::cli {

// Or a study's.
struct JobName {
  std::string ns;
  std::string name;
  std::string uid;   // Empty for the newest of that name.
  std::string kind;  // Or kAnyJob, or kAnyStudy.

  static JobName named(const std::string& kind, std::string ns, std::string name, std::string uid = "");
  bool is_study() const { return names_studies(kind); }

  std::string path(const std::string& suffix = "", StringMap query = {}) const;
  static JobName of(const Json& view) {
    return named(kind_of(view), text(field(view, "namespace")), text(field(view, "name")), text(field(view, "uid")));
  }
};

// The REST API from the outside. A refusal is thrown as the Error that the service gave.
class Client {
 public:
  explicit Client(const ClientFlags& flags) : Client(destination_of(flags), flags) {}
  Client(const std::string& url, std::string token, const std::string& authority = "");

  // Of a store's own service, which is started if need be.
  explicit Client(const server::StoreOptions& store) : Client(destination_of(store), {}) {}

  const std::string& url() const { return url_; }
  const std::string& token() const { return token_; }
  const Json& session() const;
  bool is_local() const { return field(session(), "realm") == "trainledger"; }
  // Whether its jobs see our files.
  bool is_here() const { return field(session(), "host") == system::host_identity(); }
  bool is_on_demand() const { return hold_ && hold_->service().on_demand; }

  // Starts the service again if it was started on demand, and has died. It takes the same port.
  void revive() const {
    if (is_on_demand()) hold_->revive();
  }

  Json send(system::HttpRequest request) const;
  Json call(const std::string& method, const std::string& target, const Json& body = nullptr) const;
  Json get(const std::string& target) const { return call("GET", target); }
  void stream(const std::string& target, const std::function<bool(std::string_view)>& receive,
              const std::stop_token& stop = {}) const;

  // The answer as it is, to stdout.
  void print(const std::string& target) const;

  // Passes the service's warnings on to stderr. `launch` is what a local job inherits in place of the service's own.
  Json apply(const std::vector<render::SourceFile>& files, const std::string& ns, bool dry_run,
             const Json& launch = nullptr) const;

  // Every page of the jobs, or the studies of a kind, that -n, -A, -l and the further `query` choose.
  Json list_jobs(const ChoiceFlags& flags, const std::string& kind, StringMap query) const;
  // The jobs that the command line names or selects; or the studies, for a command that takes them.
  std::vector<JobName> chosen_jobs(const ChoiceFlags& flags, bool takes_studies = false,
                                   bool may_be_none = false) const;
  // The views of those that have this name and are not deleted.
  Json holders_of(const JobName& name) const;
  // Its view. A bare name that no job has is tried as a study's.
  Json view_of(const JobName& name, const std::string& at = "") const;
  // The same, but for a study that of its best trial's job.
  Json run_named(const JobName& name) const;
  // That of the job which a write to this name would reach.
  std::string kind_of_job(const JobName& job) const;

 private:
  struct Destination {
    std::string url;
    std::shared_ptr<server::Hold> hold;
  };
  static Destination destination_of(const ClientFlags& flags);
  static Destination destination_of(const server::StoreOptions& store);
  Client(const Destination& destination, const ClientFlags& flags);

  // Throws a refusal. A service that asks for a Kubernetes token is tried again with the kubeconfig's.
  system::HttpResponse exchange(system::HttpRequest request,
                                const std::function<system::HttpResponse(const system::HttpRequest&)>& attempt) const;

  std::string url_;
  std::shared_ptr<server::Hold> hold_;
  mutable Json session_;
  system::HttpClient http_;
  system::HttpClient patient_http_;  // For following a job that prints nothing.
  mutable std::string token_;
  std::function<std::string()> kubernetes_token_;
};

}  // namespace trainledger::cli
