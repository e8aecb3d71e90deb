#include "services/kubernetes/manager.h"

#include <spdlog/spdlog.h>

#include "services/engine/platform.h"
#include "services/model/strings.h"
#include "services/render/render.h"

namespace trainledger::kubernetes {
namespace {

constexpr Millis kLeaseInterval = kSecond;
constexpr Millis kRivalInterval = 3 * kSecond;
constexpr Millis kLeaseTrust = 15 * kSecond;
constexpr Millis kChoreInterval = 15 * kSecond;
constexpr Millis kHandBackTime = 20 * kSecond;  // Within a pod's default grace period.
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
  const auto live = runtimes.find(render::runtime_key(job.object));
  return live == runtimes.end() || field(live->second, "spec") != field(job.pin->runtime, "spec");
}

void set_managing(engine::Loop& loop, bool manage, const std::function<std::string()>& authority) {
  const std::string certificate = authority ? authority() : "";
  loop.call([&](engine::Engine& engine) {
    Settings settings = engine.settings();
    settings.manage = manage;
    if (!certificate.empty()) settings.progress_ca = certificate;
    engine.change_settings(settings);
  });
}

}  // namespace

void Manager::run(engine::Loop& loop, const std::function<bool()>& listed, const std::stop_token& stop) {
  for (Millis pause = 0; sleep_for(pause, stop);) {
    pause = listed() ? kLeaseInterval : 10;
    if (pause != kLeaseInterval) continue;
    try {
      decide(loop, stop);
      if (managing_) save_changed_runtimes(loop, stop);
      if (managing_ || !other_kinds().empty()) do_chores(loop, stop);
    } catch (const Error& error) {
      if (stop.stop_requested()) return;
      spdlog::warn("{}", error.what());
      if (!decided()) set_note("not managing: the takeover cannot be checked; the service's log says why");
    }
  }
}

void Manager::do_chores(engine::Loop& loop, const std::stop_token& stop) {
  const Millis now = engine::wall_time();
  const bool due = now >= chores_due_;
  if (due) chores_due_ = now + std::min(kChoreInterval, options_.ttl_after_finished.value_or(kChoreInterval));
  if (due && std::exchange(snapshot_refused_, false)) runtimes_checked_ = -1;
  Settings settings;
  std::vector<std::string> leaving_runtimes;
  loop.call([&](engine::Engine& engine) {
    settings = engine.settings();
    if (std::exchange(runtimes_released_, engine.resources_revision()) == engine.resources_revision() && !due) return;
    for (const auto& [key, runtime] : engine.runtimes()) {
      if (managing_ && is_terminating(runtime)) leaving_runtimes.push_back(path_of(runtime));
    }
  });
  if (due && options_.authority) {
    if (options_.authority() != settings.progress_ca) set_managing(loop, managing_, options_.authority);
    if (!options_.webhook_configuration.empty())
      publish_hooks(client_, options_.webhook_configuration, options_.authority(), options_.hook_secret(), stop);
  }
  if (managing_ && options_.ttl_after_finished && (due || more_have_expired_))
    more_have_expired_ = expiry_.delete_jobs(client_, store_, settings, now - *options_.ttl_after_finished, stop);
  for (const auto& path : leaving_runtimes) release_runtime(client_, path, stop);
}

void Manager::decide(engine::Loop& loop, const std::stop_token& stop) {
  // What was decided under a Lease that has lapsed must not come into force again with its renewal.
  if (own_lease_.has_lapsed()) decided_at_ = std::min<Millis>(decided_at_, 1);
  const std::string installation = own_lease_.keep(stop);
  const bool needs_lease = options_.train_jobs || std::ranges::count(options_.other_kinds, names::kOptimizationJob) > 0;
  const std::string holder = needs_lease && installation.empty() ? lease_.holder(client_, stop) : installation;
  if (!holder.empty() && (managing_.exchange(false) || decided_at_ == 0)) {
    spdlog::warn("only observing while another controller has the Lease {}", holder);
    set_managing(loop, false, options_.authority);
  }
  if (holder.empty() && !managing_ && options_.train_jobs) take_over(loop, stop);
  const std::string hindrance = decide_on_other_kinds(loop, !holder.empty(), !installation.empty(), stop);
  set_note(!installation.empty() ? "only observing: another installation of trainledger holds a Lease for these jobs"
           : holder.empty()
               ? hindrance
               : fmt::format("only observing{}: another controller holds the Lease {}",
                             other_kinds().empty() ? "" : " TrainJobs and OptimizationJobs", names::kTrainerGroup));
  const bool was_decided = decided();
  decided_at_ = engine::wall_time();
  if (!was_decided) loop.submit({});  // Wakes the engine, which has been waiting for this.
}

std::string Manager::find_rival_for(const std::string& kind, const std::stop_token& stop) {
  if (kind == names::kExperiment && may_have_katib(client_, stop))
    return "Katib's webhook configuration exists, or may not be read";
  if (!is_legacy_kind(kind)) return "";
  if (may_have_training_operator(client_, stop))
    return "the training operator's webhook configuration exists, or may not be read";
  return operator_lease_.holder(client_, stop).empty() ? "" : "the training operator holds its Lease";
}

std::string Manager::decide_on_other_kinds(engine::Loop& loop, bool has_rival, bool stands_back,
                                           const std::stop_token& stop) {
  std::vector<std::string> kinds, hindrances;
  if (engine::wall_time() - rivals_checked_at_ >= kRivalInterval) {
    rivals_.clear();
    rivals_checked_at_ = engine::wall_time();
  }
  for (const auto& kind : options_.other_kinds) {
    if (stands_back || !options_.can_watch(kind)) continue;
    if (!rivals_.contains(kind)) rivals_.emplace(kind, find_rival_for(kind, stop));
    if (const std::string& rival = rivals_.at(kind); !rival.empty()) {
      hindrances.push_back(fmt::format("only observing {}s: {}", kind, rival));
    } else if (kind != names::kOptimizationJob || !has_rival) {
      kinds.push_back(kind);
    }
  }
  std::string hindrance = join(hindrances, "; ");
  if (kinds == other_kinds() && decided_at_ != 0) return hindrance;
  loop.call([&](engine::Engine& engine) {
    Settings settings = engine.settings();
    settings.other_kinds = kinds;
    engine.change_settings(settings);
    const std::lock_guard lock(mutex_);
    other_kinds_ = kinds;
  });
  for (const auto& kind : kinds) spdlog::info("managing {}s", kind);
  if (!hindrance.empty()) spdlog::warn("{}", hindrance);
  return hindrance;
}

std::vector<std::string> Manager::other_kinds() const {
  const std::lock_guard lock(mutex_);
  return other_kinds_;
}

// A job that the stock controller has seen keeps the runtime that it was given then.
void Manager::take_over(engine::Loop& loop, const std::stop_token& stop) {
  std::vector<engine::ObjectRef> asked;
  Settings settings;
  int64_t checked = 0;
  loop.call([&](engine::Engine& engine) {
    settings = engine.settings();
    checked = engine.resources_revision();
    engine.for_each_job([&](const reduce::Job& job) {
      if (job.pin && !job.pin->runtime.is_null() && has_changed_runtime(job, engine.runtimes())) checked = -1;
      if (job.outcome || job.managed() || kind_of(job.object) != names::kTrainJob || !settings.covers(job.ns())) return;
      asked.push_back({.ns = job.ns(), .name = job.name(), .uid = job.uid});
    });
  });
  in_parallel(asked.size(), [&](size_t i) {
    Json object;
    loop.call([&](engine::Engine& engine) {
      if (const reduce::Job* job = engine.job(asked[i].uid)) object = job->object;
    });
    if (auto pin = object.is_null() ? std::nullopt : pin_from_snapshot(client_, object, settings, stop))
      loop.submit({engine::Report{asked[i].uid, EventType::kJobPinned, std::move(*pin)}});
  });
  managing_ = true;
  try {
    set_managing(loop, true, options_.authority);
  } catch (const Error&) {
    managing_ = false;
    throw;
  }
  chores_due_ = 0;
  runtimes_checked_ = checked;
  spdlog::info("managing TrainJobs");
}

// The stock controller may return without notice. It would then use the live runtime, which is wrong only if that has
// changed.
void Manager::save_changed_runtimes(engine::Loop& loop, const std::stop_token& stop) {
  std::vector<std::pair<Json, Json>> stale;
  int64_t revision = 0;
  loop.call([&](engine::Engine& engine) {
    revision = engine.resources_revision();
    // A job is not known to be ours until it has been decided on, so a backlog calls for a second look.
    if (revision == runtimes_checked_ && (!checked_during_backlog_ || engine.has_backlog())) return;
    checked_during_backlog_ = engine.has_backlog();
    std::erase_if(snapshots_written_, [&](const std::string& uid) { return !engine.is_live(uid); });
    engine.for_each_job([&](const reduce::Job& job) {
      if (needs_controller(job) && !snapshots_written_.contains(job.uid) && has_changed_runtime(job, engine.runtimes()))
        stale.emplace_back(job.object, job.pin->runtime);
    });
  });
  for (const auto& item : stale) {
    const Json& job = item.first;
    if (for_one_job(namespace_of(job), name_of(job), [&] { write_snapshot(client_, job, item.second, stop); })) {
      snapshots_written_.insert(uid_of(job));
    } else {
      snapshot_refused_ = true;
    }
  }
  runtimes_checked_ = revision;
}

void Manager::hand_back(engine::Loop& loop) {
  std::stop_source deadline;
  const std::jthread timer(
      [&](const std::stop_token& stop) { return sleep_for(kHandBackTime, stop) && deadline.request_stop(); });
  if (managing_.exchange(false)) hand_back_jobs(loop, deadline.get_token());
  try {
    // Another replica goes on with it.
    if (store_.leadership() == nullptr) own_lease_.release(deadline.get_token());
  } catch (const Error& error) {
    spdlog::warn("our Lease is left to expire: {}", error.what());
  }
}

void Manager::hand_back_jobs(engine::Loop& loop, const std::stop_token& deadline) {
  struct Leaving {
    std::string job;  // Both as text, which is far smaller.
    std::string runtime;
    std::optional<Json> conditions;
  };
  std::vector<Leaving> jobs;
  try {
    loop.call([&](engine::Engine& engine) {
      engine.for_each_job([&](const reduce::Job& job) {
        if (needs_controller(job))
          jobs.push_back({dump(pick(job.object, {"apiVersion", "kind", "metadata"})), dump(job.pin->runtime),
                          conditions_for_hand_back(job)});
      });
    });
    std::atomic<size_t> refused = 0;
    in_parallel(jobs.size(), [&](size_t i) {
      const Json job = Json::parse(jobs[i].job);
      bool ready = for_one_job(namespace_of(job), name_of(job),
                               [&] { write_snapshot(client_, job, Json::parse(jobs[i].runtime), deadline); });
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

bool Manager::decided() const { return engine::wall_time() - decided_at_ < kLeaseTrust && !own_lease_.has_lapsed(); }

std::string Manager::note() const {
  const std::lock_guard lock(mutex_);
  return note_;
}

void Manager::set_note(const std::string& note) {
  const std::lock_guard lock(mutex_);
  note_ = note;
}

}  // namespace trainledger::kubernetes
