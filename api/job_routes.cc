#include <algorithm>

#include "api/curves.h"
#include "api/routes.h"
#include "api/timeline.h"
#include "services/codec/codec.h"
#include "services/json/mask.h"
#include "services/model/mask.h"
#include "services/model/strings.h"
#include "services/projections/desired_view.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/summary.h"

namespace trainledger::api {
namespace {

using engine::Permission;

std::string visible_view(const Call& call, const storage::JobRow& job, const std::string& view) {
  // Asking may cost a request to the API server, and looking costs a decoding.
  if (call.backing.needs_no_network && call.may_read_output(job)) return view;
  const auto has_output = [](const AttemptSummary& attempt) {
    return attempt.failure && (!attempt.failure->last_output.empty() || !attempt.failure->cause.empty());
  };
  if (std::ranges::none_of(codec::decode<JobSummary>(view, "pods").attempts, has_output) || call.may_read_output(job))
    return view;
  auto summary = codec::decode<JobSummary>(view);
  if (summary.failure) summary.failure->hide_output(&summary.message);
  for (AttemptSummary& attempt : summary.attempts) {
    if (attempt.failure) attempt.failure->hide_output();
  }
  return codec::encode(summary);
}

}  // namespace

Response list_jobs(const Call& call) {
  constexpr auto kPhases = names_of(Phase{});
  const auto query = call.list_query(Permission::kListJobs, {kPhases.begin(), kPhases.end()});
  call.catch_up();
  return page_response(query, call.backing.store.jobs(query),
                       [&](const storage::JobRow& row) { return visible_view(call, row, row.view); });
}

Response get_job(const Call& call) {
  const storage::JobRow job = call.find_job();
  return {
      .body = visible_view(
          call, job, call.parameters.contains("at") ? codec::encode(reduce::summary_of(call.load(job))) : job.view)};
}

Response get_timeline(const Call& call) {
  const storage::JobRow job = call.find_job();
  return timeline_response(call.backing.store, job, call.last_position(job));
}

Response get_desired(const Call& call) { return json_response(projections::desired_view(call.load(call.find_job()))); }

Response get_curves(const Call& call) {
  const storage::JobRow job = call.find_job();
  return series_response(call.backing.store, {{job.stream}}, call.text("metric"), call.last_position(job),
                         most_points(call, 0));
}

Response list_runtimes(const Call& call) {
  call.require_watched(call.text("namespace"));
  auto runtimes = call.backing.builtin_runtimes;
  for (const auto& [key, object] : call.backing.store.resources()) {
    if (key.substr(0, key.find('/')).ends_with(names::kRuntime)) runtimes[key] = parse_json(object, "a stored runtime");
  }
  Json items = Json::array();
  for (const auto& [key, runtime] : runtimes) {
    const std::string& ns = namespace_of(runtime);
    if (!ns.empty() && !call.text("namespace").empty() && ns != call.text("namespace")) continue;
    if (call.backing.platform.may_read_runtimes(call.caller, ns)) items.push_back(masked(runtime));
  }
  return json_response({{"items", std::move(items)}});
}

}  // namespace trainledger::api
