#include "api/rest_api.h"

#include <fmt/core.h>

#include <spdlog/spdlog.h>

#include <algorithm>

#include "api/routes.h"
#include "services/json/utf8.h"
#include "services/model/strings.h"
#include "services/system/http_client.h"

namespace trainledger::api {
namespace {

constexpr size_t kApplyBodyBytes = size_t{4} << 20U;
constexpr size_t kReportBodyBytes = size_t{1} << 20U;

struct Route {
  std::string method;
  std::string path;
  Response (*answer)(const Call&);
  std::vector<std::string> query;
  bool names_caller = true;  // Else it is open to all, or checks the token itself.
};

const std::vector<Route>& routes() {
  static const std::string kJob = "/api/v1/namespaces/{namespace}/jobs/{name}";
  static const std::string kStudy = "/api/v1/namespaces/{namespace}/studies/{name}";
  static const std::vector<Route> kRoutes = {
      {"GET", kJob, get_job, {"kind", "uid", "at"}},
      {"POST",
       "/apis/trainer.kubeflow.org/v1alpha1/namespaces/{namespace}/trainjobs/{name}/status",
       report_progress,
       {},
       false},
      {"GET",
       "/api/v1/jobs",
       list_jobs,
       {"namespace", "name", "search", "kind", "phase", "runtime", "node", "tag", "labelSelector", "since", "until",
        "deleted", "order", "limit", "continue"}},
      {"GET", kJob + "/timeline", get_timeline, {"kind", "uid", "at"}},
      {"GET", kJob + "/desired", get_desired, {"kind", "uid", "at"}},
      {"GET", kJob + "/metrics", get_curves, {"kind", "uid", "at", "metric", "points"}},
      {"GET",
       kJob + "/logs",
       get_logs,
       {"kind", "uid", "at", "pod", "rank", "container", "attempt", "tail", "follow", "grep"}},
      {"DELETE", kJob + "/logs", erase_output, {"kind", "uid"}},
      {"POST", kJob + "/scale", scale_job, {"kind", "uid", "nodes"}},
      {"POST", kJob + "/suspend", suspend_job, {"kind", "uid"}},
      {"POST", kJob + "/resume", resume_job, {"kind", "uid"}},
      {"POST", kJob + "/stop", stop_job, {"kind", "uid"}},
      {"POST", kJob + "/rerun", rerun_job, {"kind", "uid", "dryRun"}},
      {"PUT", kJob + "/notes", note_job, {"kind", "uid"}},
      {"GET", kJob + "/setup", get_setup, {"kind", "uid"}},
      {"GET", kJob + "/manifest", get_manifest, {"kind", "uid", "at"}},
      {"GET", kJob + "/artifacts", list_artifacts, {"kind", "uid"}},
      {"GET", kJob + "/artifact", get_artifact, {"kind", "uid", "path"}},
      {"GET", kJob + "/code/diff", get_code_diff, {"kind", "uid", "against"}},
      {"POST", "/api/v1/namespaces/{namespace}/code", find_missing_code, {}},
      {"PUT", "/api/v1/namespaces/{namespace}/code/{digest}", store_code, {"root"}},
      {"GET",
       "/apis/trainer.kubeflow.org/v1alpha1/namespaces/{namespace}/trainjobs/{name}/code/{digest}",
       get_own_code,
       {},
       false},
      {"DELETE", kJob, delete_job, {"kind", "uid"}},
      {"GET",
       "/api/v1/studies",
       list_studies,
       {"namespace", "name", "search", "kind", "phase", "labelSelector", "since", "until", "deleted", "order", "limit",
        "continue"}},
      {"GET", kStudy, get_study, {"kind", "uid", "at", "format"}},
      {"DELETE", kStudy, delete_study, {"kind", "uid"}},
      {"GET", kStudy + "/manifest", get_study_manifest, {"kind", "uid", "at"}},
      {"POST", kStudy + "/extend", extend_study, {"kind", "uid", "trials"}},
      {"GET", kStudy + "/timeline", get_study_timeline, {"kind", "uid", "at"}},
      {"GET", kStudy + "/desired", get_study_desired, {"kind", "uid"}},
      {"GET", kStudy + "/importance", get_importance, {"kind", "uid"}},
      {"GET", kStudy + "/curves", get_trial_curves, {"kind", "uid", "metric", "trials", "points"}},
      {"GET",
       kStudy + "/trials",
       list_trials,
       {"kind", "uid", "phase", "search", "where", "unfinished", "front", "sort", "order", "limit", "continue",
        "format"}},
      {"GET", kStudy + "/trials/{trial}", get_trial, {"kind", "uid"}},
      {"POST", kStudy + "/trials/{trial}/stop", stop_trial, {"kind", "uid"}},
      {"GET",
       "/api/v1/usage",
       get_usage,
       {"since", "until", "by", "namespace", "labelSelector", "where", "sort", "unit", "format", "limit"}},
      {"GET", "/api/v1/session", get_session, {}},
      {"POST", "/api/v1/apply", apply, {"dryRun", "namespace", "filename"}},
      {"GET", "/api/v1/runtimes", list_runtimes, {"namespace"}},
      {"DELETE", "/api/v1/resources/{kind}/{name}", delete_resource, {"namespace"}},
      {"GET", "/api/v1/nodes", list_nodes, {"node", "since"}},
      {"PUT", "/api/v1/nodes/{node}/quarantine", quarantine_node, {"for", "reason", "cordon"}},
      {"DELETE", "/api/v1/nodes/{node}/quarantine", lift_quarantine, {"uncordon"}},
      {"GET", "/api/v1/events", list_events, {"after", "stream", "limit", "follow", "pruned"}},
      {"POST", "/admission/validate", validate_admission, {"timeout"}, false},
      {"POST", "/admission/validate/{secret}", validate_admission, {"timeout"}, false},
      {"POST", "/admission/mutate", mutate_admission, {"timeout"}, false},
      {"GET", "/metrics", get_metrics, {}},
      {"GET", "/healthz", get_health, {}, false},
      {"GET", "/readyz", get_readiness, {}, false},
      {"GET", "/openapi.json", get_openapi, {}},
      {"GET", "/", get_index, {}, false},
      {"GET", "/ui/{file}", get_page_file, {}, false},
  };
  return kRoutes;
}

std::string decode(std::string_view encoded) {
  const auto decoded = contains(encoded, "%") ? system::url_decode(encoded) : std::string(encoded);
  if (!decoded || to_utf8(*decoded) != *decoded || contains(*decoded, {"\0", 1})) {
    throw Error(Code::kBadRequest, "the URL is not percent-encoded UTF-8 text");
  }
  return *decoded;
}

std::optional<StringMap> match(const Route& route, const std::vector<std::string_view>& segments) {
  if (std::ranges::count(route.path, '/') + 1 != std::ssize(segments) && route.path != "/") return std::nullopt;
  const auto pattern = split(route.path, '/');
  if (pattern.size() != segments.size()) return std::nullopt;
  StringMap parameters;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i].starts_with('{') && !segments[i].empty()) {
      parameters[std::string(pattern[i].substr(1, pattern[i].size() - 2))] = decode(segments[i]);
    } else if (pattern[i] != segments[i]) {
      return std::nullopt;
    }
  }
  return parameters;
}

// A misspelt filter, or dryRun, must not be passed over in silence.
void add_query(std::string query, const Route& route, StringMap& parameters) {
  std::ranges::replace(query, '+', ' ');
  for (const auto pair : split(query, '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    const std::string name = decode(pair.substr(0, equals));
    if (name.empty()) continue;
    if (std::ranges::find(route.query, name) == route.query.end()) {
      throw Error(Code::kBadRequest,
                  fmt::format("unknown parameter \"{}\"{}", shorten(name, 64), suggest(name, route.query)));
    }
    parameters[name] = decode(pair.substr(std::min(equals + 1, pair.size())));
  }
}

std::string bearer_token(const Request& request) {
  const std::string header = request.header("authorization");
  // The second is how a signing-in proxy passes the user's token on. It is checked like any other.
  return std::string(
      trim(lower(header).starts_with("bearer ") ? header.substr(7) : request.header("x-forwarded-access-token")));
}

}  // namespace

size_t RestApi::body_limit(const Request& request) const {
  if (request.target.starts_with("/apis/")) return kReportBodyBytes;
  const auto segments = split(request.target, '/');
  const bool is_code = segments.size() > 5 && segments[5] == "code";
  return request.target.starts_with("/api/v1/apply") || request.target.starts_with("/admission/") || is_code
             ? kApplyBodyBytes
             : kSmallBodyBytes;
}

// Passing a request to a worker costs as much as answering one of these.
bool RestApi::is_instant(const Request& request) const {
  if (request.target == "/healthz") return true;
  if (!backing_.needs_no_network || contains(request.target, "?")) return false;
  if (request.method == "POST")
    return request.takes_later_answer && request.target.starts_with("/apis/") && request.body.size() <= kSmallBodyBytes;
  const auto segments = split(request.target, '/');
  return request.method == "GET" && segments.size() == 7 && segments[5] == "jobs" &&
         (backing_.loop == nullptr || !backing_.loop->lags_behind_reports());
}

Response RestApi::handle(const Request& request) {
  Response response = answer(request);
  if (!response.later) {
    backing_.requests->add(response.status);
    return response;
  }
  response.later = [later = std::move(response.later), counts = backing_.requests](Reply reply) {
    later([counts, reply = std::move(reply)](Response final) {
      counts->add(final.status);
      reply(std::move(final));
    });
  };
  return response;
}

Response RestApi::answer(const Request& request) const {
  try {
    check_host_and_origin(request);
    return dispatch(request);
  } catch (const Error& error) {
    Response response = error_response(error);
    if (error.code() == Code::kUnauthorized)
      response.headers["WWW-Authenticate"] = fmt::format("Bearer realm=\"{}\"", backing_.platform.realm());
    return response;
  } catch (const std::exception& error) {
    spdlog::error("a request failed: {}", error.what());
    return error_response(Error(Code::kInternal, "an internal error occurred; the service's log has the cause"));
  }
}

void RestApi::check_host_and_origin(const Request& request) const {
  const std::string host = lower(request.header("host"));
  if (loopback_only_ && !system::is_loopback_host(host))
    throw Error(Code::kForbidden, "the Host header must be localhost or a loopback address");
  const std::string origin = lower(request.header("origin"));
  // A proxy that adds the token from a cookie may also drop the Origin.
  const bool writes_from_afar =
      request.method != "GET" && request.method != "HEAD" && request.header("sec-fetch-site").ends_with("-site");
  if (writes_from_afar || (!origin.empty() && origin != "http://" + host && origin != "https://" + host)) {
    throw Error(Code::kForbidden, "requests from another Origin are not allowed");
  }
}

Response RestApi::dispatch(const Request& request) const {
  const std::string_view target = request.target;
  const size_t mark = std::min(target.find('?'), target.size());
  const auto segments = split(target.substr(0, mark), '/');
  std::vector<std::string> other_methods;
  for (const Route& route : routes()) {
    auto parameters = match(route, segments);
    if (!parameters) continue;
    if (route.method != (request.method == "HEAD" ? "GET" : request.method)) {
      other_methods.push_back(route.method);
      continue;
    }
    Call call{backing_, request, std::move(*parameters), bearer_token(request)};
    if (backing_.forwarder && route.method != "GET" && !route.path.starts_with("/admission/"))
      return backing_.forwarder->forward(request, call.token);
    const bool is_open = loopback_only_ && route.answer == get_metrics && call.token.empty();
    if (route.names_caller && !is_open) call.caller = backing_.platform.authenticate(call.token);
    add_query(std::string(target.substr(std::min(mark + 1, target.size()))), route, call.parameters);
    return route.answer(call);
  }
  if (other_methods.empty()) throw Error(Code::kNotFound, "there is no such route; /openapi.json lists them");
  Response response = error_response(Error(Code::kMethodNotAllowed, "this route takes " + join(other_methods, ", ")));
  response.headers["Allow"] = join(other_methods, ", ");
  return response;
}

}  // namespace trainledger::api
