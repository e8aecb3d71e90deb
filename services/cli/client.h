#pragma once

#include "services/cli/flags.h"
#include "services/cli/inputs.h"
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
  explicit Client(const ClientFlags& flags);
  Client(const std::string& url, std::string token, const std::string& authority = "");

  Json call(const std::string& method, const std::string& target) const;
  Json get(const std::string& target) const { return call("GET", target); }
  void stream(const std::string& target, const std::function<bool(std::string_view)>& receive) const;

  // The answer as it is, to stdout.
  void print(const std::string& target) const;

  // Passes the service's warnings on to stderr.
  Json apply(const std::vector<render::SourceFile>& files, const std::string& ns, bool dry_run) const;

  // Every page of the jobs, or the studies of a kind, that -n, -A, -l and the further `query` choose.
  Json list_jobs(const ChoiceFlags& flags, const std::string& kind, StringMap query) const;
  // The jobs that the command line names or selects; or the studies, for a command that takes them.
  std::vector<JobName> chosen_jobs(const ChoiceFlags& flags, bool takes_studies = false,
                                   bool may_be_none = false) const;
  // That of the job which a write to this name would reach.
  std::string kind_of_job(const JobName& job) const;

 private:
  Json send(system::HttpRequest request) const;
  // Throws a refusal. A service that asks for a Kubernetes token is tried again with the kubeconfig's.
  system::HttpResponse exchange(system::HttpRequest request,
                                const std::function<system::HttpResponse(const system::HttpRequest&)>& attempt) const;

  system::HttpClient http_;
  system::HttpClient patient_http_;  // For following a job that prints nothing.
  mutable std::string token_;
  std::function<std::string()> kubernetes_token_;
};

}  // namespace trainledger::cli
