#include "services/cli/client.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "api/rest_api.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/model/strings.h"
#include "services/system/files.h"

namespace trainledger::cli {
namespace {

std::string server_url(const Flags& flags) {
  if (flags.server.empty()) return "http://127.0.0.1:8080";
  return contains(flags.server, "://") ? flags.server : "http://" + flags.server;
}

// The local service's token goes to this machine alone.
std::string default_token(const std::string& url) {
  static const RE2 kThisMachine(R"(https?://(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?(/.*)?)");
  if (!RE2::FullMatch(url, kThisMachine)) return "";
  return std::string(trim(system::read_file(system::state_directory() / "token").value_or("")));
}

}  // namespace

std::string JobName::path(const std::string& suffix, StringMap query) const {
  query["uid"] = uid;
  return fmt::format("/api/v1/namespaces/{}/jobs/{}{}{}", system::url_encode(ns), system::url_encode(name), suffix,
                     system::query_string(query));
}

Client::Client(const Flags& flags)
    : Client(server_url(flags), flags.token.empty() ? default_token(server_url(flags)) : flags.token) {}

Client::Client(const std::string& url, std::string token)
    : http_({.url = url, .idle_timeout = kMinute}),
      patient_http_({.url = url, .idle_timeout = 1000 * kHour}),
      token_(std::move(token)) {}

Json Client::send(system::HttpRequest request) const {
  request.token = token_;
  const system::HttpResponse response = http_.send(request);
  if (!response.ok()) response.raise();
  return parse_json(response.body, "the service's answer");
}

Json Client::call(const std::string& method, const std::string& target) const {
  return send({.method = method, .target = target});
}

void Client::stream(const std::string& target, const std::function<bool(std::string_view)>& receive) const {
  const system::HttpResponse response = patient_http_.stream({.target = target, .token = token_}, receive);
  if (!response.ok()) response.raise();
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

Json Client::list_jobs(const Flags& flags) const {
  Json jobs = Json::array();
  StringMap query = {{"namespace", flags.all_namespaces ? "" : flags.namespace_or_default()},
                     {"labelSelector", flags.selector},
                     {"phase", flags.phase},
                     {"deleted", flags.deleted ? "" : "false"}};
  do {
    Json page = get("/api/v1/jobs" + system::query_string(query));
    for (Json& job : page["items"]) jobs.push_back(std::move(job));
    query["continue"] = text(field(page, "continue"));
  } while (!query["continue"].empty());
  return jobs;
}

std::vector<JobName> Client::chosen_jobs(const Flags& flags) const {
  const Names named = read_names(flags.words, !flags.selector.empty());
  if (named.kind != names::kTrainJob) throw Error(Code::kBadRequest, "this command takes jobs, not a " + named.kind);
  if (named.names.empty() == flags.selector.empty())
    throw Error(Code::kBadRequest, "give either the names of jobs, or a selector with -l");
  if (!named.names.empty() && flags.all_namespaces)
    throw Error(Code::kBadRequest, "a job's name needs its namespace: use -n, not -A");
  std::vector<JobName> jobs;
  jobs.reserve(named.names.size());
  for (const auto& name : named.names) jobs.push_back({flags.namespace_or_default(), name, flags.uid});
  if (!jobs.empty()) return jobs;
  for (const Json& job : list_jobs(flags)) jobs.push_back(JobName::of(job));
  if (jobs.empty() && !flags.ignore_not_found) throw Error(Code::kNotFound, "no job matches " + flags.selector);
  return jobs;
}

}  // namespace trainledger::cli
