#include "services/cli/client.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <unistd.h>

#include "api/rest_api.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/kubernetes/user_token.h"
#include "services/model/strings.h"
#include "services/system/files.h"
#include "services/system/socket_client.h"

namespace trainledger::cli {
namespace {

constexpr const char* kUsualServer = "http://127.0.0.1:8080";

std::string kept_token() {
  return std::string(trim(system::read_file(system::state_directory() / "token").value_or("")));
}

// Whether a service is on the port that `serve` and a port-forward commonly take. Any other program there, or another
// user's service, must not be sent this user's token, code or environment unasked.
bool is_served_at_usual_port(bool has_own_credentials) {
  static const RE2 kListener(R"((?m)^ *\d+: (?:0+|0100007F):1F90 \S+ 0A \S+ \S+ \S+ +(\d+) )");
  const std::string sockets =
      system::read_file("/proc/net/tcp").value_or("") + system::read_file("/proc/net/tcp6").value_or("");
  if (uid_t owner = 0; !RE2::PartialMatch(sockets, kListener, &owner) || (owner != ::getuid() && !has_own_credentials))
    return false;
  if (has_own_credentials) return true;
  try {
    const system::SocketClient usual({.url = kUsualServer, .idle_timeout = 2 * kSecond});
    const std::string challenge = usual.send({.target = "/api/v1/session"}).challenge;
    return challenge == R"(Bearer realm="kubernetes")" ||
           (challenge == R"(Bearer realm="trainledger")" &&
            usual.send({.target = "/api/v1/session", .token = kept_token()}).ok());
  } catch (const Error&) {
    return false;
  }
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

Client::Destination Client::destination_of(const ClientFlags& flags) {
  const std::string server = text_or(flags.server, system::environment_variable("TRAINLEDGER_SERVER"));
  if (!server.empty()) return {contains(server, "://") ? server : "http://" + server};
  // Whoever names a cluster does not mean the local history.
  const bool has_token = !flags.token.empty() || !system::environment_variable("TRAINLEDGER_TOKEN").empty();
  if (!flags.kubeconfig.empty() || !flags.context.empty() || is_served_at_usual_port(has_token)) return {kUsualServer};
  return destination_of(server::StoreOptions());
}

Client::Destination Client::destination_of(const server::StoreOptions& store) {
  auto hold = std::make_shared<server::Hold>(store);
  return {hold->service().url, hold};
}

// A token that the user did not name goes only to this machine; or, if it is Kubernetes's, over TLS.
Client::Client(const Destination& destination, const ClientFlags& flags)
    : Client(destination.url, text_or(flags.token, system::environment_variable("TRAINLEDGER_TOKEN")),
             flags.certificate_authority.empty()
                 ? ""
                 : system::read_user_file(flags.certificate_authority, render::kMaxManifestBytes)) {
  hold_ = destination.hold;
  if (is_on_demand() && flags.token.empty()) token_.clear();
  if (!flags.token.empty() || (!token_.empty() && flags.kubeconfig.empty())) return;
  if (!flags.kubeconfig.empty() || is_this_machine(url_) || url_.starts_with("https://")) {
    kubernetes_token_ = [flags] {
      return kubernetes::user_token(kubernetes::Credentials::from_kubeconfig(flags.kubeconfig, flags.context),
                                    flags.namespace_or_default());
    };
  }
  if (!flags.kubeconfig.empty()) {
    token_ = kubernetes_token_();
  } else if (hold_ || is_this_machine(url_)) {
    token_ = kept_token();
  }
}

Client::Client(const std::string& url, std::string token, const std::string& authority)
    : url_(url),
      http_({.url = url, .ca = authority, .idle_timeout = kMinute}),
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

Json Client::call(const std::string& method, const std::string& target, const Json& body) const {
  return send({.method = method, .target = target, .body = body.is_null() ? "" : dump(body)});
}

const Json& Client::session() const {
  if (session_.is_null()) session_ = get("/api/v1/session");
  return session_;
}

void Client::stream(const std::string& target, const std::function<bool(std::string_view)>& receive,
                    const std::stop_token& stop) const {
  exchange({.target = target},
           [&](const system::HttpRequest& sent) { return patient_http_.stream(sent, receive, stop); });
}

Json Client::apply(const std::vector<render::SourceFile>& files, const std::string& ns, bool dry_run,
                   const Json& launch) const {
  Json body;
  if (!launch.is_null()) body["launch"] = launch;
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

Json Client::holders_of(const JobName& name) const {
  ChoiceFlags within;
  within.ns = name.ns;
  return list_jobs(within, name.kind, {{"name", name.name}, {"deleted", "false"}});
}

Json Client::view_of(const JobName& name, const std::string& at) const {
  try {
    return get(name.path("", {{"at", at}}));
  } catch (const Error& error) {
    if (name.kind != kAnyJob || (error.code() != Code::kNotFound && error.code() != Code::kForbidden)) throw;
    try {
      return get(JobName::named(kAnyStudy, name.ns, name.name, name.uid).path("", {{"at", at}}));
    } catch (const Error&) {
      throw Error(error);
    }
  }
}

Json Client::run_named(const JobName& name) const {
  Json view = view_of(name);
  if (!is_study_kind(kind_of(view))) return view;
  const Json& best = field(view, "best");
  if (best.is_null()) throw Error(Code::kConflict, fmt::format("study {} has no best trial", name.name));
  return get(JobName::named(kAnyJob, name.ns, text(best["name"]), text(field(best, "job"))).path());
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
