#include "services/kubernetes/preflight.h"

#include <fmt/core.h>

#include "services/engine/engine.h"
#include "services/engine/history.h"
#include "services/kubernetes/stock_controller.h"
#include "services/kubernetes/watcher.h"
#include "services/model/error.h"
#include "services/reduce/view.h"
#include "storage/memory_store.h"

namespace trainledger::kubernetes {
namespace {

void list_cluster(Client& client, const std::vector<std::string>& namespaces, const Sink& sink, Json& blockers) {
  for (const WatchedKind& kind : watched_kinds()) {
    if (!kind.essential && !kind.kind.ends_with(names::kRuntime) && kind.kind != names::kService) continue;
    try {
      for (const auto& ns : kind.namespaced && !namespaces.empty() ? namespaces : std::vector<std::string>{""})
        Watcher(client, kind, ns).list(sink, {});
    } catch (const Error& error) {
      if (error.code() != Code::kNotFound) throw;
      blockers.push_back(fmt::format("the cluster has no CRD for {}; install it", kind.kind));
    }
  }
}

Json job_report(const storage::JobRow& row, const reduce::Job& job) {
  const Json desired = reduce::desired_view(job);
  std::string problem;
  if (job.pin && !job.pin->error.reason.empty()) {
    problem = (job.has_job_set() ? "it goes on with its JobSet, which we could not make again: " : "it would fail: ") +
              text(desired["renderError"]);
  }
  return {{"namespace", row.ns},
          {"name", row.name},
          {"phase", row.phase},
          {"differences", desired["differences"]},
          {"problem", problem.empty() ? Json() : Json(problem)}};
}

}  // namespace

Json preflight(Client& client, const std::vector<std::string>& namespaces) {
  storage::MemoryStore store;
  const engine::SystemClock clock;
  engine::Engine engine(store, clock, nullptr, {.origin = "preflight"});
  const Sink sink = [&](engine::Inputs inputs) {
    for (auto& input : inputs) engine.submit(std::move(input));
    engine.commit();
  };
  Json blockers = Json::array();
  list_cluster(client, namespaces, sink, blockers);

  Json jobs = Json::array();
  for (const auto& row : store.jobs({.deleted = false, .limit = SIZE_MAX})) {
    const reduce::Job& job = engine.jobs().at(row.stream);
    if (job.outcome || field(job.object, "spec", "managedBy") == names::kMultiKueue) continue;
    if (auto pin = pin_from_snapshot(client, job.object, {}))
      sink({engine::Report{job.uid, EventType::kJobPinned, std::move(*pin)}});
    jobs.push_back(job_report(row, job));
    if (!jobs.back()["problem"].is_null() && !job.has_job_set()) {
      blockers.push_back(fmt::format("job {}/{}: {}", row.ns, row.name, text(jobs.back()["problem"])));
    }
  }
  if (const std::string holder = RivalLease().holder(client); !holder.empty()) {
    blockers.push_back(fmt::format("another controller has the Lease {}; we only observe until it is stopped", holder));
  }
  for (const auto& hook : fail_closed_webhooks(client)) {
    blockers.push_back(fmt::format(
        "the webhook {} fails closed, and would refuse every request once its controller has stopped; delete it",
        hook));
  }
  return {{"blockers", std::move(blockers)}, {"jobs", std::move(jobs)}};
}

}  // namespace trainledger::kubernetes
