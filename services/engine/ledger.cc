#include "services/engine/ledger.h"

#include "services/engine/history.h"
#include "services/engine/parking.h"
#include "services/projections/history.h"
#include "services/projections/jobs.h"
#include "services/projections/marks.h"
#include "services/projections/pruning.h"
#include "services/projections/usage.h"
#include "services/reduce/view.h"

namespace trainledger::engine {
namespace {

constexpr size_t kSamplesPerEvent = 20;
// A longer stream is not worth folding again.
constexpr int64_t kMostEventsToEvict = 64;

}  // namespace

Ledger::Ledger(storage::Store& store, std::vector<std::string> metric_labels, Limits limits)
    : store_(store), head_(store.head()), metric_labels_(std::move(metric_labels)), limits_(limits), studies_(store) {
  resources_revision_ = head_.position;
  if (head_.position == 0) staged_.cursors = projections::table_marks(metric_labels_);
  for (const auto& [key, object] : store.resources()) resources_[key] = parse_json(object, "a stored resource");
  for (const auto& stream : store.live_streams()) {
    if (jobs_.size() < limits_.jobs_before_eviction) {
      job(stream);
    } else {
      evicted_.insert(stream);
      touch(stream);
    }
  }
}

void Ledger::stage(Event event) {
  staged_.has_holes = staged_.has_holes || event.position != head_.position + 1;
  head_ = {event.position, event.time};
  const Json& body = event.body;
  const Json& object = field(body, "object");
  std::string ns = namespace_of(object);
  if (belongs_to_job(event.type)) {
    stage_job_event(event);
    ns = jobs_.at(event.stream).ns();
  } else if (belongs_to_study(event.type)) {
    studies_.stage(event, staged_);
    ns = studies_.all().at(event.stream).ns();
  } else if (event.type == EventType::kLogPruned) {
    projections::add_pruning_rows(event, storage::horizon_of(store_), staged_);
    for (const auto& stream : staged_.pruned) studies_.mark_pruned(stream);
  } else if (event.type == EventType::kResourceObserved) {
    stage_resource(object_key(object), object);
  } else if (event.type == EventType::kResourceDeleted) {
    const auto present = resources_.find(object_key(object));
    if (present != resources_.end() && uid_of(present->second) == event.stream)
      stage_resource(object_key(object), nullptr);
  } else if (event.type == EventType::kStoreCreated) {
    stage_resource(kOriginKey, body);
  } else if (event.type == EventType::kSettingsChanged) {
    stage_resource(kSettingsKey, body);
  }

  const std::string& kind = kind_of(body);
  if (const std::string& uid = text(field(body, "uid"));
      !uid.empty() && kind != names::kService && kind != names::kNode) {
    // An Event expires unnoticed, so no list needs to hold it.
    const bool gone = event.type == EventType::kObjectDeleted || event.type == EventType::kResourceDeleted ||
                      event.type == EventType::kStudyDeleted || kind == names::kEvent || flag(field(body, "last"));
    stage_route(uid, {event.stream, kind, ns, integer(field(body, "resourceVersion")), gone});
  }
  staged_.events.push_back(std::move(event));
}

void Ledger::stage_job_event(const Event& event) {
  job(event.stream);
  reduce::Job& state = jobs_[event.stream];
  const bool first = state.object.is_null();
  reduce::History history = reduce::reduce(state, event);
  projections::add_history_rows(event, state, history, staged_);
  for (Json& attempt : history.archived_attempts) newly_archived_[event.stream].push_back(std::move(attempt));
  if (event.type == EventType::kOutputErased) staged_.erased[event.stream] = event.position;
  if (history.usage_changed) usage_changed_.insert(event.stream);
  if (event.position == state.first_position) tallied_.try_emplace(event.stream);
  if (first) {
    // An earlier holder of the name may be seen late, and must not hide the one that has it now.
    std::string& holder = streams_by_name_[object_key(state.object)];
    if (const auto other = jobs_.find(holder); other == jobs_.end() || other->second.deleted_at != 0)
      holder = event.stream;
  }
  work_since_snapshot_[event.stream] += 1 + static_cast<int64_t>(history.points.size() / kSamplesPerEvent);
  touched_.insert(event.stream);
  changed_.insert(event.stream);
  if (!is_about_pod(event) || !history.archived_usage.empty() || state.outcome || state.suspended() ||
      !state.parked.empty())
    urgent_.insert(event.stream);
}

void Ledger::stage_resource(const std::string& key, Json object) {
  resources_revision_ = head_.position;
  staged_.resources[key] = object.is_null() ? "" : dump(object);
  if (object.is_null()) {
    resources_.erase(key);
  } else {
    resources_[key] = std::move(object);
  }
}

void Ledger::guard(const std::string& stream, const std::function<void(const reduce::Job&)>& work) {
  reduce::Job& state = jobs_.at(stream);
  run_or_park(state.parked, [&] { work(state); });
}

void Ledger::stage_job_rows(reduce::Job& job, bool live) {
  if (usage_changed_.erase(job.uid) > 0)
    run_or_park(job.parked, [&] { projections::add_usage_rows(job, reduce::usage_of(job), staged_); });
  const Json view = view_or_park(job);
  const auto archived = newly_archived_.extract(job.uid);
  staged_.jobs.push_back(
      projections::job_row(job, view, live && job.parked.empty(), archived ? archived.mapped() : std::vector<Json>()));

  const auto [tallied, unknown] = tallied_.try_emplace(job.uid);
  if (unknown) {
    for (const auto& row : store_.jobs({.uid = job.uid}))
      tallied->second = projections::facts_in(parse_json(row.view, "a stored job"), metric_labels_);
  }
  projections::JobFacts facts = projections::facts_in(view, metric_labels_);
  projections::add_tallies(tallied->second, facts, staged_.tallies);
  tallied->second = std::move(facts);

  if (int64_t& work = work_since_snapshot_[job.uid];
      job.parked.empty() && work >= std::max(kEventsPerSnapshot, 2 * std::ssize(job.pods))) {
    staged_.snapshots.push_back({job.uid, job.position, reduce::kReducerVersion, reduce::save(job)});
    work = 0;
  }
}

void Ledger::remember_routes() {
  constexpr size_t kRoutesPerGeneration = 1024;
  for (auto& [uid, route] : staged_.routes) new_routes_.insert_or_assign(uid, std::move(route));
  if (!staged_.pruned.empty()) {
    new_routes_.clear();
    old_routes_.clear();
  } else if (new_routes_.size() > kRoutesPerGeneration) {
    old_routes_ = std::exchange(new_routes_, {});
  }
}

std::map<std::string, reduce::Decision> Ledger::commit() {
  std::map<std::string, reduce::Decision> decisions;
  for (const auto& stream : touched_) {
    reduce::Job& state = jobs_.at(stream);
    reduce::Decision& decision = decisions[stream] = decide_or_park(state);
    if ((changed_.erase(stream) == 0 && state.parked.empty()) || state.object.is_null()) continue;
    stage_job_rows(state, decision.live);
    if (!state.parked.empty()) decision = {.live = false};
  }
  studies_.prepare_commit(staged_, decisions);
  std::erase_if(staged_.tallies, [](const auto& item) { return item.second == 0; });
  if (!staged_.empty()) store_.append(staged_);
  remember_routes();
  staged_ = {};
  touched_.clear();
  urgent_.clear();
  for (const auto& stream : std::exchange(staged_evicted_, {})) {
    if (!jobs_.contains(stream)) tallied_.erase(stream);
  }
  return decisions;
}

const reduce::Job* Ledger::job(const std::string& stream) {
  if (const auto found = jobs_.find(stream); found != jobs_.end()) return &found->second;
  evicted_.erase(stream);
  touched_evicted_.erase(stream);
  if (std::ranges::count(staged_.pruned, stream) > 0) return nullptr;
  LoadedJob loaded = load_job(store_, stream);
  if (loaded.job.uid.empty()) return nullptr;
  if (staged_evicted_.contains(stream)) {
    for (const Event& event : staged_.events) {
      if (event.stream == stream) reduce::reduce(loaded.job, event);
    }
  }
  // The last run may have stopped while its rows were postponed.
  if (is_large(loaded.job)) {
    changed_.insert(stream);
    usage_changed_.insert(stream);
  }
  if (loaded.job.deleted_at == 0) streams_by_name_.emplace(object_key(loaded.job.object), stream);
  work_since_snapshot_[stream] = loaded.folded;
  touched_.insert(stream);
  urgent_.insert(stream);
  return &(jobs_[stream] = std::move(loaded.job));
}

const reduce::Job* Ledger::job_named(const std::string& ns, const std::string& name, const std::string& kind) {
  const reduce::Job* found = nullptr;
  if (const auto known = streams_by_name_.find(object_key(kind, ns, name)); known != streams_by_name_.end()) {
    found = job(known->second);
  } else if (!ns.empty() && !name.empty()) {
    for (const auto& row :
         store_.jobs({.ns = ns, .name = name, .kind = kind, .deleted = false, .newest_first = true, .limit = 1}))
      found = job(row.stream);
  }
  return found != nullptr && found->deleted_at == 0 ? found : nullptr;
}

void Ledger::touch(const std::string& stream) {
  if (evicted_.contains(stream)) {
    touched_evicted_.insert(stream);
  } else {
    touched_.insert(stream);
    urgent_.insert(stream);
  }
}

void Ledger::drop(const std::string& stream) {
  const auto named = streams_by_name_.find(object_key(jobs_.at(stream).object));
  if (named != streams_by_name_.end() && named->second == stream) streams_by_name_.erase(named);
  work_since_snapshot_.erase(stream);
  if (!staged_evicted_.contains(stream)) tallied_.erase(stream);
  touched_.erase(stream);
  urgent_.erase(stream);
  jobs_.erase(stream);
}

void Ledger::release(const std::string& stream) {
  studies_.release(stream);
  if (jobs_.contains(stream) && !touched_.contains(stream)) drop(stream);
}

void Ledger::evict(const std::string& stream) {
  const auto found = jobs_.find(stream);
  if (jobs_.size() <= limits_.jobs_before_eviction || found == jobs_.end() || touched_.contains(stream)) return;
  const reduce::Job& waiting = found->second;
  // A study would only load its trial again.
  if (!waiting.pods.empty() || work_since_snapshot_[stream] > kMostEventsToEvict ||
      !studies_.owner_of_trial(waiting.ns(), waiting.name()).empty())
    return;
  evicted_.insert(stream);
  drop(stream);
}

void Ledger::load_touched(size_t most) {
  for (; most > 0 && !touched_evicted_.empty(); --most) job(std::string(*touched_evicted_.begin()));
}

void Ledger::for_each_job(const std::function<void(const reduce::Job&)>& visit, const std::string& ns) {
  for (const auto& [stream, held] : jobs_) {
    if (ns.empty() || held.ns() == ns) visit(held);
  }
  std::vector<std::string> streams;
  if (ns.empty() || evicted_.empty()) {
    streams.assign(evicted_.begin(), evicted_.end());
  } else {
    for (const auto& row : store_.jobs({.ns = ns, .live_only = true, .limit = SIZE_MAX})) {
      if (evicted_.contains(row.stream)) streams.push_back(row.stream);
    }
  }
  for (const auto& stream : streams) {
    const bool was_touched = touched_evicted_.contains(stream);
    const reduce::Job* loaded = job(stream);
    if (loaded == nullptr) continue;
    visit(*loaded);
    if (!loaded->pods.empty()) continue;
    const bool changed = changed_.erase(stream) > 0;
    if (changed) {
      stage_job_rows(jobs_.at(stream), decide_or_park(jobs_.at(stream)).live);
      staged_evicted_.insert(stream);
    }
    drop(stream);
    evicted_.insert(stream);
    if (changed || was_touched) touch(stream);
  }
}

std::optional<storage::Route> Ledger::route(const std::string& uid) const {
  for (const auto* routes : {&staged_.routes, &new_routes_, &old_routes_}) {
    if (const auto found = routes->find(uid); found != routes->end()) return found->second;
  }
  return store_.route(uid);
}

std::vector<std::string> Ledger::present_uids(const std::string& kind, const std::string& ns) const {
  std::vector<std::string> uids = store_.present_uids(kind, ns);
  std::erase_if(uids, [&](const std::string& uid) { return staged_.routes.contains(uid); });
  for (const auto& [uid, staged] : staged_.routes) {
    if (!staged.gone && staged.kind == kind && (ns.empty() || staged.ns == ns)) uids.push_back(uid);
  }
  return uids;
}

}  // namespace trainledger::engine
