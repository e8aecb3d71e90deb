#pragma once

#include "services/cli/commands.h"
#include "services/render/manifest.h"
#include "services/system/http_client.h"

namespace trainledger::cli {

struct JobName {
  std::string ns;
  std::string name;
  std::string uid;  // Empty for the newest of that name.

  std::string path(const std::string& suffix = "", StringMap query = {}) const;
  static JobName of(const Json& view) {
    return {text(field(view, "namespace")), text(field(view, "name")), text(field(view, "uid"))};
  }
};

// The REST API from the outside. A refusal is thrown as the Error that the service gave.
class Client {
 public:
  explicit Client(const Flags& flags);
  Client(const std::string& url, std::string token, const std::string& authority = "");

  Json call(const std::string& method, const std::string& target) const;
  Json get(const std::string& target) const { return call("GET", target); }
  void stream(const std::string& target, const std::function<bool(std::string_view)>& receive) const;

  // Passes the service's warnings on to stderr.
  Json apply(const std::vector<render::SourceFile>& files, const std::string& ns, bool dry_run) const;

  // Every page of the jobs that -n, -A, -l, --phase and --deleted choose.
  Json list_jobs(const Flags& flags) const;
  // The jobs that the command line names or selects.
  std::vector<JobName> chosen_jobs(const Flags& flags) const;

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
