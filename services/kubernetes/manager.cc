#include "services/kubernetes/manager.h"

#include <spdlog/spdlog.h>

#include "services/kubernetes/kinds.h"
#include "services/model/strings.h"

namespace trainledger::kubernetes {
namespace {

constexpr Millis kLeaseInterval = kSecond;
constexpr Millis kRivalInterval = 3 * kSecond;
constexpr Millis kLeaseTrust = 15 * kSecond;
constexpr Millis kHandBackTime = 20 * kSecond;  // Within a pod's default grace period.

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
      if (chores_.are_due()) handover_.retry_refused();
      if (managing_) handover_.save_changed_runtimes(loop, stop);
      if (managing_ || !other_kinds().empty()) chores_.run(loop, managing_, stop);
    } catch (const Error& error) {
      if (stop.stop_requested()) return;
      spdlog::warn("{}", error.what());
      if (!decided()) set_note("not managing: the takeover cannot be checked; the service's log says why");
    }
  }
}

void Manager::decide(engine::Loop& loop, const std::stop_token& stop) {
  // What was decided under a Lease that has lapsed must not come into force again with its renewal.
  if (own_lease_.has_lapsed()) decided_at_ = std::min<Millis>(decided_at_, 1);
  const std::string installation = own_lease_.keep(stop);
  const bool needs_lease = options_.train_jobs || std::ranges::count(options_.other_kinds, names::kOptimizationJob) > 0;
  const std::string holder = needs_lease && installation.empty() ? lease_.holder(client_, stop) : installation;
  if (!holder.empty() && (managing_.exchange(false) || decided_at_ == 0)) {
    spdlog::warn("only observing while another controller has the Lease {}", holder);
    set_managing(loop, false, options_.hooks.authority);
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
  if (kind == names::kMpiJob && !mpi_operator_lease_.holder(client_, stop).empty())
    return "the MPI operator holds its Lease";
  if (kind == names::kMpiJob && served_version(client_, kind, stop) == names::kMpiOperatorApi) return "";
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

void Manager::take_over(engine::Loop& loop, const std::stop_token& stop) {
  handover_.take_over(loop, stop);
  managing_ = true;
  try {
    set_managing(loop, true, options_.hooks.authority);
  } catch (const Error&) {
    managing_ = false;
    throw;
  }
  chores_.make_due();
  spdlog::info("managing TrainJobs");
}

void Manager::hand_back(engine::Loop& loop) {
  std::stop_source deadline;
  const std::jthread timer(
      [&](const std::stop_token& stop) { return sleep_for(kHandBackTime, stop) && deadline.request_stop(); });
  if (managing_.exchange(false)) handover_.hand_back(loop, deadline.get_token());
  try {
    // Another replica goes on with it.
    if (store_.leadership() == nullptr) own_lease_.release(deadline.get_token());
  } catch (const Error& error) {
    spdlog::warn("our Lease is left to expire: {}", error.what());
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
