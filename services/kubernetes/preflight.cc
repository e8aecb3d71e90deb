#include "services/kubernetes/preflight.h"

#include <fmt/core.h>

#include "services/engine/engine.h"
#include "services/engine/history.h"
#include "services/kubernetes/stock_controller.h"
#include "services/kubernetes/watcher.h"
#include "services/model/error.h"
#include "services/projections/desired_view.h"
#include "services/reduce/summary.h"
#include "services/render/job_objects.h"
#include "storage/sqlite/memory_store.h"

namespace trainledger::kubernetes {
namespace {

void list_cluster(Client& client, const std::vector<std::string>& namespaces, const Sink& sink, Json& blockers,
                  Json& other_kinds) {
  for (const WatchedKind& kind : watched_kinds()) {
    const bool needed = kind.essential || kind.kind.ends_with(names::kRuntime) || kind.kind == names::kService;
    if (!needed && !is_other_kind(kind.kind) && kind.kind != names::kTrial) continue;
    try {
      for (const auto& ns : kind.namespaced && !namespaces.empty() ? namespaces : std::vector<std::string>{""})
        Watcher(client, kind, ns).list(sink, {});
    } catch (const Error& error) {
      if (!needed && error.code() == Code::kForbidden) {
        other_kinds.push_back({{"kind", kind.kind}, {"problem", std::string("not checked: ") + error.what()}});
      } else if (error.code() != Code::kNotFound) {
        throw;
      } else if (needed) {
        blockers.push_back(fmt::format("the cluster has no CRD for {}; install it", kind.kind));
      }
    }
  }
}

Json disturbance(const Manifest& object, const std::string& problem) {
  return {{"kind", object->kind},
          {"namespace", object->metadata.ns},
          {"name", object->metadata.name},
          {"problem", problem}};
}

void check_other_kinds(const engine::Engine& engine, Json& found) {
  for (const auto& [uid, job] : engine.jobs()) {
    if (job.is_legacy() && !job.outcome && job.pin && !job.pin->error.reason.empty())
      found.push_back(disturbance(job.object.head, "we could not start it: " + job.pin->error.message));
  }
  for (const auto& [uid, study] : engine.studies()) {
    if (study.outcome) continue;
    if (!study.spec.errors.empty()) {
      found.push_back(disturbance(study.object.head, std::string("it would fail: ") + Error(study.spec.errors).what()));
    }
  }
}

// Where reports go is a setting of whoever made the JobSet, and so no difference.
reduce::Job with_its_progress_reporting(reduce::Job job) {
  const Json job_set = tree_of(job.job_set);
  const Json& pod = pod_spec(replicated_job_with_role(job_set, names::kTrainerRole));
  const Json& sources = field(entry(field(pod, "volumes"), names::kProgressVolume), "projected", "sources");
  if (sources.is_null() || !job.pin || !job.pin->error.reason.empty() || field(pod, "containers").empty()) return job;
  const std::string& url =
      text(field(entry(field(pod["containers"].front(), "env"), names::kProgressUrlVariable), "value"));
  job.pin->objects = render::objects_of_train_job(
      job.object, job.pin->runtime,
      {.progress_url = url.substr(0, url.rfind("/apis/")), .progress_ca = sources.size() > 1 ? "any" : ""},
      job.pin->resizes);
  return job;
}

Json job_report(const storage::JobRow& row, const reduce::Job& job) {
  const Json desired = projections::desired_view(with_its_progress_reporting(job));
  std::string problem;
  if (job.pin && !job.pin->error.reason.empty()) {
    problem = (job.has_job_set() ? "it goes on with its JobSet, which we could not make again: " : "it would fail: ") +
              text(desired["renderError"]);
  }
  return {{"namespace", row.ns},
          {"name", row.name},
          {"phase", name_of(row.phase)},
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
  Json blockers = Json::array(), other_kinds = Json::array();
  list_cluster(client, namespaces, sink, blockers, other_kinds);
  check_other_kinds(engine, other_kinds);

  Json jobs = Json::array();
  for (const auto& row : store.jobs({.kind = names::kTrainJob, .deleted = false, .limit = SIZE_MAX})) {
    const reduce::Job& job = engine.jobs().at(row.stream);
    if (job.outcome || job.is_run_elsewhere()) continue;
    if (auto pin = pin_from_snapshot(client, job.object, {})) sink({engine::Report{job.uid, std::move(*pin)}});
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
  return {{"blockers", std::move(blockers)}, {"jobs", std::move(jobs)}, {"otherKinds", std::move(other_kinds)}};
}

}  // namespace trainledger::kubernetes
