#include "services/cli/client.h"

#include <fmt/core.h>

#include "api/rest_api.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/kubernetes/credentials.h"
#include "services/model/strings.h"
#include "services/system/files.h"

namespace trainledger::cli {
namespace {

std::string server_url(const ClientFlags& flags) {
  const std::string server =
      text_or(flags.server, text_or(system::environment_variable("TRAINLEDGER_SERVER"), "127.0.0.1:8080"));
  return contains(server, "://") ? server : "http://" + server;
}

bool is_this_machine(const std::string& url) {
  const std::string rest = url.substr(url.find("://") + 3);
  return system::is_loopback_host(rest.substr(0, rest.find('/')));
}

}  // namespace

JobName JobName::named(const std::string& kind, std::string ns, std::string name, std::string uid) {
  return {std::move(ns), std::move(name), std::move(uid), kind};
}

std::string JobName::path(const std::string& suffix, StringMap query) const {
  query["uid"] = uid;
  if ((is_study_kind(kind) || is_training_kind(kind)) && uid.empty()) query["kind"] = kind;
  return fmt::format("/api/v1/namespaces/{}/{}/{}{}{}", system::url_encode(ns), is_study() ? "studies" : "jobs",
                     system::url_encode(name), suffix, system::query_string(query));
}

// A token that the user did not name goes only to this machine; or, if it is Kubernetes's, over TLS.
Client::Client(const ClientFlags& flags)
    : Client(server_url(flags), text_or(flags.token, system::environment_variable("TRAINLEDGER_TOKEN")),
             flags.certificate_authority.empty()
                 ? ""
                 : system::read_user_file(flags.certificate_authority, render::kMaxManifestBytes)) {
  if (!flags.token.empty() || (!token_.empty() && flags.kubeconfig.empty())) return;
  const std::string url = server_url(flags);
  if (!flags.kubeconfig.empty() || is_this_machine(url) || url.starts_with("https://")) {
    kubernetes_token_ = [path = flags.kubeconfig, context = flags.context] {
      std::string token = kubernetes::Credentials::from_kubeconfig(path, context)->current().token;
      if (token.empty())
        throw Error(Code::kUnauthorized,
                    "the kubeconfig's user has no token; give one with --token, such as from `kubectl create token`");
      return token;
    };
  }
  if (!flags.kubeconfig.empty()) {
    token_ = kubernetes_token_();
  } else if (is_this_machine(url)) {
    token_ = trim(system::read_file(system::state_directory() / "token").value_or(""));
  }
}

Client::Client(const std::string& url, std::string token, const std::string& authority)
    : http_({.url = url, .ca = authority, .idle_timeout = kMinute}),
      patient_http_({.url = url, .ca = authority, .idle_timeout = 1000 * kHour}),
      token_(std::move(token)) {}

system::HttpResponse Client::exchange(
    system::HttpRequest request, const std::function<system::HttpResponse(const system::HttpRequest&)>& attempt) const {
  request.token = token_;
  system::HttpResponse response = attempt(request);
  if (response.status == 401 && contains(response.challenge, "kubernetes") && kubernetes_token_) {
    try {
      request.token = token_ = kubernetes_token_();
    } catch (const Error& error) {
      throw Error(Code::kUnauthorized, std::string("the service wants a Kubernetes token: ") + error.what());
    }
    response = attempt(request);
  }
  if (!response.ok()) response.raise();
  return response;
}

Json Client::send(system::HttpRequest request) const {
  return parse_json(
      exchange(std::move(request), [this](const system::HttpRequest& sent) { return http_.send(sent); }).body,
      "the service's answer");
}

Json Client::call(const std::string& method, const std::string& target) const {
  return send({.method = method, .target = target});
}

void Client::stream(const std::string& target, const std::function<bool(std::string_view)>& receive) const {
  exchange({.target = target}, [&](const system::HttpRequest& sent) { return patient_http_.stream(sent, receive); });
}

Json Client::apply(const std::vector<render::SourceFile>& files, const std::string& ns, bool dry_run) const {
  Json body;
  for (const auto& file : files) body["files"].push_back({{"name", file.name}, {"content", file.content}});
  Json result =
      send({.method = "POST",
            .target = "/api/v1/apply" + system::query_string({{"namespace", ns}, {"dryRun", dry_run ? "true" : ""}}),
            .body = dump(body),
            .content_type = api::kFilesType});
  for (const Json& warning : field(result, "warnings")) tell("warning: " + text(warning));
  return result;
}

void Client::print(const std::string& target) const {
  stream(target, [](std::string_view bytes) {
    cli::print(bytes);
    return true;
  });
}

Json Client::list_jobs(const ChoiceFlags& flags, const std::string& kind, StringMap query) const {
  Json jobs = Json::array();
  query.insert({{"namespace", flags.all_namespaces ? "" : flags.namespace_or_default()},
                {"labelSelector", flags.selector},
                {"kind", is_study_kind(kind) || is_training_kind(kind) ? kind : ""}});
  do {
    Json page = get((names_studies(kind) ? "/api/v1/studies" : "/api/v1/jobs") + system::query_string(query));
    for (Json& job : page["items"]) jobs.push_back(std::move(job));
    query["continue"] = text(field(page, "continue"));
  } while (!query["continue"].empty());
  return jobs;
}

std::vector<JobName> Client::chosen_jobs(const ChoiceFlags& flags, bool takes_studies, bool may_be_none) const {
  const Names named = read_names(flags.words, !flags.selector.empty());
  const bool studies = takes_studies && names_studies(named.kind);
  if (!names_jobs(named.kind) && !studies)
    throw Error(Code::kBadRequest, "this command takes jobs, not a " + named.kind);
  if (named.names.empty() == flags.selector.empty())
    throw Error(Code::kBadRequest, "give either the names of jobs, or a selector with -l");
  if (!named.names.empty() && flags.all_namespaces)
    throw Error(Code::kBadRequest, "a job's name needs its namespace: use -n, not -A");
  std::vector<JobName> jobs;
  jobs.reserve(named.names.size());
  for (const auto& name : named.names)
    jobs.push_back(JobName::named(named.kind, flags.namespace_or_default(), name, flags.uid));
  if (!jobs.empty()) return jobs;
  for (const Json& job : list_jobs(flags, named.kind, {{"deleted", "false"}})) jobs.push_back(JobName::of(job));
  if (jobs.empty() && !may_be_none)
    throw Error(Code::kNotFound, fmt::format("no {} matches {}", studies ? "study" : "job", flags.selector));
  return jobs;
}

std::string Client::kind_of_job(const JobName& job) const {
  if (job.kind != kAnyJob) return job.kind;
  try {
    const Json found = get(
        "/api/v1/jobs" +
        system::query_string({{"namespace", job.ns}, {"name", job.name}, {"deleted", "false"}, {"order", "newest"}}));
    for (const Json& view : field(found, "items")) {
      if (job.uid.empty() || field(view, "uid") == job.uid) return kind_of(view);
    }
  } catch (const Error& error) {
    if (error.code() != Code::kForbidden) throw;  // Who may write need not be allowed to list.
  }
  return names::kTrainJob;
}

}  // namespace trainledger::cli
