#include "services/engine/engine.h"
#include "services/codec/codec.h"
#include "services/codec/events.h"
#include "services/codec/objects.h"
#include "services/codec/trees.h"
#include "services/projections/studies.h"
#include "services/reduce/recovery.h"
#include "services/render/render.h"

namespace trainledger::engine {
namespace {

// After a start, what happened meanwhile is taken in before a deadline is judged; a busy backend gets this many rounds.
constexpr int kCatchUpRounds = 50;
constexpr size_t kEvictedJobsPerCommit = 32;
// Deciding on a job takes about a hundredth of a millisecond for each pod, and is to fill a tenth of the time at most.
constexpr Millis kPodsPerMillisecondOfPause = 8;
constexpr Millis kLongestPause = 5 * kSecond;

}  // namespace

std::string origin_of(const storage::Store& store) {
  const auto first = store.events(0, 1);
  return first.empty() || first.front().type != StoreCreated::kType
             ? ""
             : body_as<StoreCreated>(codec::decode_event(first.front()).body)->origin;
}

Settings settings_of(const storage::Store& store) {
  const std::string stored = store.resources()[kSettingsKey];
  return stored.empty() ? Settings{} : codec::decode<Settings>(stored);
}

std::map<std::string, NodeRecord> node_records_of(const storage::Store& store) {
  return node_records_in(store.resources());
}

Engine::Engine(storage::Store& store, const Clock& clock, Backend* backend, Options options)
    : store_(store),
      clock_(clock),
      backend_(backend),
      options_(std::move(options)),
      recorder_(ledger_, clock),
      context_(recorder_),
      study_router_(recorder_),
      router_(recorder_, context_, study_router_, options_.orphans),
      advisor_(store, options_.read_template) {
  reload();
}

void Engine::reload() {
  Ledger loaded(store_, options_.metric_labels, options_.limits);
  if (ledger_) {
    for (const auto& [stream, job] : ledger_->jobs()) context_.forget(stream);
    for (const auto& stream : ledger_->evicted()) context_.forget(stream);
  }
  ledger_.emplace(std::move(loaded));
  agenda_ = {};
  changed_.clear();
  settled_.clear();
  paced_jobs_.clear();
  informed_ = false;
  runtimes_revision_ = -1;
  if (position() == 0) recorder_.append(kStoreStream, StoreCreated{options_.origin});
  change_settings(options_.settings);
  router_.start_over();
}

void Engine::change_settings(const Settings& settings) {
  options_.settings = settings;
  const auto recorded = resources().find(kSettingsKey);
  if (recorded != resources().end() && recorded->second == codec::to_tree(settings)) return;
  recorder_.append(kSettingsStream, SettingsChanged{settings});
  touch_everything();
  // One that another controller ended may have been given a larger budget since.
  for (const auto& kind : settings.other_kinds) {
    if (!is_study_kind(kind)) continue;
    for (const auto& row :
         store_.studies({.kind = kind, .phase = Phase::kSucceeded, .deleted = false, .limit = SIZE_MAX})) {
      const StudySummary study = projections::study_in(row);
      if (study.max_trials.value_or(INT64_MAX) > study.counts.total) ledger_->studies().find(row.stream);
    }
  }
}

void Engine::record_node(NodeRecorded recorded, const std::string& actor) {
  recorder_.append(kStoreStream, std::move(recorded), actor);
  // One that waits for a place may now have it.
  for (const auto& [stream, job] : jobs()) {
    if (job.recovery.plan) ledger_->touch(stream);
  }
}

void Engine::touch_everything() {
  for (const auto& [stream, job] : ledger_->jobs()) ledger_->touch(stream);
  for (const auto& stream : ledger_->evicted()) ledger_->touch(stream);
  for (const auto& [stream, study] : studies()) {
    ledger_->studies().touch(stream);
    for (const auto& [name, trial] : study.trials) {
      if (!trial.job.empty()) ledger_->job(trial.job);
    }
  }
}

const std::map<std::string, Json>& Engine::runtimes() {
  if (runtimes_revision_ != ledger_->resources_revision()) {
    runtimes_revision_ = ledger_->resources_revision();
    runtimes_ = options_.builtin_runtimes;
    for (const auto& [key, object] : resources()) {
      if (kind_of(object).ends_with(names::kRuntime)) runtimes_[key] = object;
    }
  }
  return runtimes_;
}

void Engine::record_decisions(const reduce::Job& job) {
  const auto find_runtime = [this](const JobObject& of) {
    return codec::object_in<Manifest>(dump(render::runtime_for(tree_of(of), runtimes())));
  };
  // A pin lasts, so it waits until the runtimes are known; but not for a job that is about to leave memory.
  if (auto pin = informed_ || job.concluded() ? reduce::pin_for(job, options_.settings, find_runtime) : std::nullopt) {
    recorder_.append(job.uid, std::move(*pin));
  }
  context_.show(job);
  // One step can lead to the next: a decision on a JobSet that is gone, to the plan for a new one.
  constexpr int kMostSteps = 4;
  for (int step = 0; step < kMostSteps; ++step) {
    auto event = reduce::decision_event_for(job, fleet(), recorder_.event_time(), informed_);
    if (!event) break;
    recorder_.append(job.uid, std::move(*event));
  }
  while (auto strike = reduce::strike_for(job, fleet(), recorder_.event_time()))
    recorder_.append(kStoreStream, std::move(*strike));
}

// Effects that hang must not keep other jobs from their deadlines for good.
bool Engine::may_load_backlog() const {
  return informed_ && has_backlog() &&
         (backend_ == nullptr || backend_->has_room() || std::abs(now() - backlog_loaded_at_) >= kSecond);
}

void Engine::pace_jobs() {
  const auto is_due = [&](const Pace& pace) { return pace.next <= now() || pace.next > now() + kLongestPause; };
  std::erase_if(paced_jobs_, [&](const auto& item) {
    if (!is_due(item.second)) return false;
    if (item.second.postponed) ledger_->touch(item.first);
    return true;
  });
  for (const auto& stream : std::vector(ledger_->touched().begin(), ledger_->touched().end())) {
    const reduce::Job& touched = jobs().at(stream);
    if (const auto pace = paced_jobs_.find(stream); pace != paced_jobs_.end() && ledger_->may_postpone(stream)) {
      pace->second.postponed = true;
      ledger_->postpone(stream);
    } else if (ledger_->is_large(touched)) {
      paced_jobs_[stream] = {
          now() + std::clamp<Millis>(std::ssize(touched.pods) / kPodsPerMillisecondOfPause, 1, kLongestPause)};
    } else if (ledger_->reported().contains(stream)) {
      paced_jobs_[stream] = {now() + options_.limits.report_pause};
    } else {
      paced_jobs_.erase(stream);
    }
  }
}

void Engine::catch_up_with_reports() {
  for (const auto& stream : ledger_->reported()) ledger_->touch(stream);
}

// What was decided on one version of a status or a JobSet must not overwrite another's later change.
void Engine::require_version(Effect& effect) const {
  if (effect.action == Effect::Action::kUpdateStatus ||
      (effect.action == Effect::Action::kUpdate && effect.kind == names::kJobSet))
    effect.version = ledger_->route(effect.uid).value_or(storage::Route{}).version;
}

void Engine::commit() {
  const bool was_informed = std::exchange(informed_, backend_ == nullptr || backend_->current());
  if (informed_ && !was_informed) {
    catch_up_rounds_ = kCatchUpRounds;
    touch_everything();
  }
  if (may_load_backlog()) {
    ledger_->load_touched(kEvictedJobsPerCommit);
    backlog_loaded_at_ = now();
  }
  pace_jobs();
  for (const auto& stream : ledger_->touched())
    ledger_->guard(stream, [this](const reduce::Job& touched) { record_decisions(touched); });
  // A study may load a job from the backlog, too late for this commit's decisions.
  const auto decided = has_backlog() ? std::optional(ledger_->touched()) : std::nullopt;
  study_router_.advance(options_.settings, fleet(), informed_);
  for (auto& [stream, decision] : ledger_->commit()) {
    if (decided && !decided->contains(stream) && jobs().contains(stream)) ledger_->touch(stream);
    changed_.insert(stream);
    if (decision.live) {
      settled_.erase(stream);
    } else {
      settled_.insert(stream);
    }
    // A write that met a conflict is thus a new one, and due at once, when the newer object is seen.
    for (Effect& effect : decision.effects) require_version(effect);
    agenda_.plan(stream, std::move(decision), now());
  }
  router_.forget_claimed_orphans();
}

void Engine::hand_out_effects(Round& round, Inputs& inputs) {
  for (auto& [stream, effect] : agenda_.take_due_effects(round.now)) {
    require_version(effect);
    const auto study = studies().find(stream);
    if (study == studies().end()) {
      round.effects.emplace(stream, std::move(effect));
    } else if (effect.action != Effect::Action::kAdvise) {
      if (is_job_kind(effect.kind) && !effect.uid.empty()) ledger_->job(effect.uid);  // A backend may need its state.
      round.study_effects.emplace_back(&study->second, std::move(effect));
    } else {
      const reduce::Study& asking = study->second;
      auto work = [this, request = Advisor::Request{asking.defaults.object, asking.uid, asking.spec, asking.warm_start,
                                                    std::move(effect)}] { return advisor_.answer(request); };
      if (options_.offload) {
        options_.offload(stream, std::move(work));
      } else {
        std::ranges::move(work(), std::back_inserter(inputs));
      }
    }
  }
}

void Engine::act() {
  if (!store_.may_act()) return;
  Inputs inputs;
  if (backend_ != nullptr) {
    Round round{now(), ledger_->jobs(), resources()};
    for (const auto& stream : changed_)
      (studies().contains(stream) ? round.changed_studies : round.changed).insert(stream);
    round.wants = [this](const std::string& job, const std::string& key) { return agenda_.wants(job, key); };
    if (may_act()) hand_out_effects(round, inputs);
    std::ranges::move(backend_->advance(round), std::back_inserter(inputs));
  }
  for (const auto& stream : std::exchange(changed_, {})) {
    if (!settled_.contains(stream) && !agenda_.wants_effects(stream)) ledger_->evict(stream);
  }
  for (const auto& stream : std::exchange(settled_, {})) {
    context_.forget(stream);
    ledger_->release(stream);
    advisor_.forget(stream);
  }
  if (informed_) router_.expire_orphans();

  catch_up_rounds_ = inputs.empty() ? 0 : std::max(catch_up_rounds_ - 1, 0);
  for (Input& input : inputs) submit(std::move(input));
  if (may_act() && catch_up_rounds_ == 0) {
    for (Report& timer : agenda_.take_due_timers(now())) submit(std::move(timer));
  }
}

void Engine::settle() {
  do {
    commit();
    act();
  } while (has_work());
}

bool Engine::has_work() const {
  return ledger_->has_work() || may_load_backlog() || (backend_ != nullptr && !informed_ && backend_->current());
}

Millis Engine::next_due() const {
  if (backend_ == nullptr || !store_.may_act()) return 0;
  Millis due = earliest(may_act() ? agenda_.next_due() : 0, backend_->next_round());
  for (const auto& [stream, pace] : paced_jobs_) due = earliest(due, pace.postponed ? pace.next : 0);
  return due;
}

}  // namespace trainledger::engine
