#include "services/kubernetes/handover.h"

#include <spdlog/spdlog.h>

#include "services/engine/platform.h"
#include "services/kubernetes/chores.h"
#include "services/kubernetes/stock_controller.h"
#include "services/render/render.h"

namespace trainledger::kubernetes {
namespace {

constexpr size_t kParallelRequests = 8;

// Calls `action` for 0 to `count` - 1 on a few threads, and throws the first failure once all have ended.
void in_parallel(size_t count, const std::function<void(size_t)>& action) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(std::min(count, kParallelRequests));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (size_t i = next++; i < count; i = next++) action(i);
    });
  }
  for (auto& worker : workers) worker.get();
}

bool needs_controller(const reduce::Job& job) {
  return reduce::is_ours(job) && !job.concluded() && !job.pin->runtime.is_null();
}

bool has_changed_runtime(const reduce::Job& job, const render::Runtimes& runtimes) {
  const auto live = runtimes.find(render::runtime_key(tree_of(job.object)));
  return live == runtimes.end() || field(live->second, "spec") != field(tree_of(job.pin->runtime), "spec");
}

}  // namespace

void Handover::take_over(engine::Loop& loop, const std::stop_token& stop) {
  std::vector<engine::ObjectRef> asked;
  Settings settings;
  int64_t checked = 0;
  loop.call([&](engine::Engine& engine) {
    settings = engine.settings();
    checked = engine.resources_revision();
    engine.for_each_job([&](const reduce::Job& job) {
      if (job.pin && !job.pin->runtime.is_null() && has_changed_runtime(job, engine.runtimes())) checked = -1;
      if (job.outcome || job.managed() || job.object.kind() != names::kTrainJob || !settings.covers(job.ns())) return;
      asked.push_back({.ns = job.ns(), .name = job.name(), .uid = job.uid});
    });
  });
  in_parallel(asked.size(), [&](size_t i) {
    JobObject object;
    loop.call([&](engine::Engine& engine) {
      if (const reduce::Job* job = engine.job(asked[i].uid)) object = job->object;
    });
    if (auto pin = object.is_null() ? std::nullopt : pin_from_snapshot(client_, object, settings, stop))
      loop.submit({engine::Report{asked[i].uid, std::move(*pin)}});
  });
  runtimes_checked_ = checked;
}

void Handover::save_changed_runtimes(engine::Loop& loop, const std::stop_token& stop) {
  std::vector<std::pair<Manifest, Manifest>> stale;
  int64_t revision = 0;
  loop.call([&](engine::Engine& engine) {
    revision = engine.resources_revision();
    // A job is not known to be ours until it has been decided on, so a backlog calls for a second look.
    if (revision == runtimes_checked_ && (!checked_during_backlog_ || engine.has_backlog())) return;
    checked_during_backlog_ = engine.has_backlog();
    std::erase_if(snapshots_written_, [&](const std::string& uid) { return !engine.is_live(uid); });
    engine.for_each_job([&](const reduce::Job& job) {
      if (needs_controller(job) && !snapshots_written_.contains(job.uid) && has_changed_runtime(job, engine.runtimes()))
        stale.emplace_back(job.object.head, job.pin->runtime);
    });
  });
  for (const auto& item : stale) {
    const Json job = tree_of(item.first);
    if (for_one_job(namespace_of(job), name_of(job),
                    [&] { write_snapshot(client_, job, tree_of(item.second), stop); })) {
      snapshots_written_.insert(uid_of(job));
    } else {
      snapshot_refused_ = true;
    }
  }
  runtimes_checked_ = revision;
}

void Handover::hand_back(engine::Loop& loop, const std::stop_token& deadline) {
  struct Leaving {
    Manifest job;
    Manifest runtime;
    std::optional<Json> conditions;
  };
  std::vector<Leaving> jobs;
  try {
    loop.call([&](engine::Engine& engine) {
      engine.for_each_job([&](const reduce::Job& job) {
        if (needs_controller(job)) jobs.push_back({job.object.head, job.pin->runtime, conditions_for_hand_back(job)});
      });
    });
    std::atomic<size_t> refused = 0;
    in_parallel(jobs.size(), [&](size_t i) {
      const Json job = tree_of(jobs[i].job);
      bool ready = for_one_job(namespace_of(job), name_of(job),
                               [&] { write_snapshot(client_, job, tree_of(jobs[i].runtime), deadline); });
      if (jobs[i].conditions) {
        ready &= for_one_job(namespace_of(job), name_of(job),
                             [&] { write_conditions(client_, job, *jobs[i].conditions, deadline); });
      }
      if (!ready) ++refused;
    });
    if (refused > 0)
      throw Error(Code::kForbidden, fmt::format("a write was refused for {} of {}", refused.load(), jobs.size()));
    spdlog::info("{} unfinished jobs are ready for the next controller", jobs.size());
  } catch (const Error& error) {
    spdlog::warn("not every job was handed back: {}", error.what());
  }
}

}  // namespace trainledger::kubernetes
