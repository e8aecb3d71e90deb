#include "services/engine/ledger.h"

#include <cstring>
#include "services/codec/codec.h"
#include "services/codec/events.h"
#include "services/codec/trees.h"
#include "services/engine/history.h"
#include "services/engine/parking.h"
#include "services/json/objects.h"
#include "services/projections/jobs.h"
#include "services/projections/marks.h"
#include "services/projections/pruning.h"
#include "services/projections/usage.h"
#include "services/reduce/options.h"
#include "services/reduce/summary.h"

namespace trainledger::engine {
namespace {

// A longer stream is not worth folding again.
constexpr int64_t kMostEventsToEvict = 64;

}  // namespace

std::map<std::string, NodeRecord> node_records_in(const StringMap& resources) {
  std::map<std::string, NodeRecord> records;
  for (const auto& [key, object] : resources) {
    if (key.starts_with(kNodeRecordPrefix))
      records[key.substr(std::strlen(kNodeRecordPrefix))] = codec::decode<NodeRecord>(object);
  }
  return records;
}

Ledger::Ledger(storage::Store& store, std::vector<std::string> metric_labels, Limits limits)
    : store_(store),
      head_(store.head()),
      metric_labels_(std::move(metric_labels)),
      limits_(limits),
      studies_(store),
      jobs_(store) {
  resources_revision_ = head_.position;
  if (head_.position == 0) staged_.cursors = projections::table_marks(metric_labels_);
  const StringMap resources = store.resources();
  for (const auto& [key, object] : resources) resources_[key] = parse_json(object, "a stored resource");
  node_records_ = node_records_in(resources);
  for (const auto& stream : store.live_streams()) {
    if (jobs().size() < limits_.jobs_before_eviction) {
      job(stream);
    } else {
      evicted_.insert(stream);
      touch(stream);
    }
  }
}

void Ledger::stage(const Event& event, LogRecord record) {
  staged_.has_holes = staged_.has_holes || event.position != head_.position + 1;
  head_ = {event.position, event.time};
  const auto route_in = [&](const std::string& ns) {
    const auto* update = body_as<ObjectUpdate>(event.body);
    if (update == nullptr || update->uid.empty() || update->kind == names::kService || update->kind == names::kNode)
      return;
    // An Event expires unnoticed, so no list needs to hold it.
    const bool gone = body_as<ObjectDeleted>(event.body) != nullptr || body_as<StudyDeleted>(event.body) != nullptr ||
                      update->kind == names::kEvent || update->last;
    stage_route(update->uid, {event.stream, update->kind, ns, update->resource_version, gone});
  };
  std::visit(Overloaded{[&](const JobEvent&) {
                          stage_job_event(event);
                          route_in(jobs().at(event.stream).ns());
                        },
                        [&](const StudyEvent&) {
                          studies_.stage(event, staged_);
                          route_in(studies_.all().at(event.stream).ns());
                        },
                        [&](const StoreEvent& body) { stage_store_event(event, body); }},
             event.body);
  staged_.events.push_back(std::move(record));
}

void Ledger::stage_store_event(const Event& event, const StoreEvent& body) {
  const auto change = [&](const ResourceUpdate& update, bool gone) {
    const Json object = tree_of(update.object);
    const auto present = resources_.find(object_key(object));
    if (!gone || (present != resources_.end() && uid_of(present->second) == event.stream))
      stage_resource(object_key(object), gone ? Json() : object);
    stage_route(update.uid, {event.stream, update.kind, namespace_of(object), update.resource_version, gone});
  };
  std::visit(Overloaded{[&](const StoreCreated& created) { stage_resource(kOriginKey, {{"origin", created.origin}}); },
                        [&](const SettingsChanged& settings) {
                          stage_resource(kSettingsKey, codec::to_tree<Settings>(settings));
                        },
                        [&](const ResourceObserved& update) { change(update, /*gone=*/false); },
                        [&](const ResourceDeleted& update) { change(update, /*gone=*/true); },
                        [&](const NodeRecorded& recorded) {
                          node_records_[recorded.record.name] = recorded.record;
                          stage_resource(kNodeRecordPrefix + recorded.record.name, codec::to_tree(recorded.record));
                        },
                        [&](const LogPruned& pruned) {
                          projections::add_pruning_rows(pruned, storage::horizon_of(store_), staged_);
                          for (const auto& stream : staged_.pruned) studies_.mark_pruned(stream);
                        }},
             body);
}

void Ledger::stage_job_event(const Event& event) {
  job(event.stream);
  const bool first = !jobs().contains(event.stream) || jobs().at(event.stream).object.is_null();
  const Millis heard_at = first ? 0 : jobs().at(event.stream).progress.heard_at;
  reduce::History history = jobs_.fold(event, staged_);
  const reduce::Job& state = jobs().at(event.stream);
  for (AttemptSummary& attempt : history.archived_attempts) newly_archived_[event.stream].push_back(std::move(attempt));
  if (body_as<OutputErased>(event.body) != nullptr) staged_.erased[event.stream] = event.position;
  if (history.usage_changed) usage_changed_.insert(event.stream);
  if (event.position == state.first_position) tallied_.try_emplace(event.stream);
  if (first) {
    // An earlier holder of the name may be seen late, and must not hide the one that has it now.
    std::string& holder = streams_by_name_[state.object.key()];
    if (const auto other = jobs().find(holder); other == jobs().end() || other->second.deleted_at != 0)
      holder = event.stream;
  }
  // A trial's pruner waits for its reports, and a report after a silence must stop the stall timer at once.
  const auto averts_stall = [&] {
    const Millis stall_after = reduce::allowed_silence(state);
    return stall_after != 0 && event.time - heard_at >= stall_after / 2;
  };
  const bool only_reports = limits_.report_pause != 0 && body_as<ProgressReported>(event.body) != nullptr &&
                            history.timeline.empty() && !history.usage_changed && !state.rule && !averts_stall();
  const bool only_moves_a_pod =
      pod_in(event) != nullptr && is_large(state) && history.archived_usage.empty() && !state.suspended();
  if (only_reports) reported_.insert(event.stream);
  if ((!only_reports && !only_moves_a_pod) || state.outcome || !state.parked.empty()) urgent_.insert(event.stream);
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

void Ledger::stage_job_rows(reduce::Job& job, bool live) {
  reported_.erase(job.uid);
  if (usage_changed_.erase(job.uid) > 0)
    run_or_park(job.parked, [&] { projections::add_usage_rows(job, reduce::usage_of(job), staged_); });
  const auto summary = summary_or_park(job);
  const auto archived = newly_archived_.extract(job.uid);
  staged_.jobs.push_back(projections::job_row(job, summary, live && job.parked.empty(),
                                              archived ? archived.mapped() : std::vector<AttemptSummary>()));

  const auto [tallied, unknown] = tallied_.try_emplace(job.uid);
  if (unknown) {
    for (const auto& row : store_.jobs({.uid = job.uid}))
      tallied->second = projections::facts_in(projections::job_without_pods_in(row), metric_labels_);
  }
  projections::JobFacts facts = projections::facts_in(summary, metric_labels_);
  projections::add_tallies(tallied->second, facts, staged_.tallies);
  tallied->second = std::move(facts);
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

Decisions Ledger::commit() {
  Decisions decisions;
  jobs_.flush(decisions, staged_, std::bind_front(&Ledger::stage_job_rows, this));
  studies_.prepare_commit(staged_, decisions);
  stage_erasures(store_, staged_);
  std::erase_if(staged_.tallies, [](const auto& item) { return item.second == 0; });
  if (!staged_.empty()) store_.append(staged_);
  remember_routes();
  staged_ = {};
  urgent_.clear();
  for (const auto& stream : std::exchange(staged_evicted_, {})) {
    if (!jobs().contains(stream)) tallied_.erase(stream);
  }
  return decisions;
}

const reduce::Job* Ledger::job(const std::string& stream) {
  if (const reduce::Job* held = jobs_.held(stream)) return held;
  evicted_.erase(stream);
  touched_evicted_.erase(stream);
  if (std::ranges::count(staged_.pruned, stream) > 0) return nullptr;
  reduce::Job* loaded = jobs_.load(stream);
  if (loaded == nullptr) return nullptr;
  if (staged_evicted_.contains(stream)) {
    for (const LogRecord& record : staged_.events) {
      if (record.stream == stream) reduce::reduce(*loaded, codec::decode_event(record));
    }
  }
  // The last run may have stopped while its rows were postponed.
  if (is_large(*loaded) || (limits_.report_pause != 0 && loaded->progress.samples > 0 && !loaded->outcome)) {
    jobs_.mark_changed(stream);
    usage_changed_.insert(stream);
  }
  if (loaded->deleted_at == 0) streams_by_name_.emplace(loaded->object.key(), stream);
  urgent_.insert(stream);
  return loaded;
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
    jobs_.touch(stream);
    urgent_.insert(stream);
  }
}

void Ledger::drop(const std::string& stream) {
  const auto named = streams_by_name_.find(jobs().at(stream).object.key());
  if (named != streams_by_name_.end() && named->second == stream) streams_by_name_.erase(named);
  if (!staged_evicted_.contains(stream)) tallied_.erase(stream);
  urgent_.erase(stream);
  jobs_.drop(stream);
}

void Ledger::release(const std::string& stream) {
  studies_.release(stream);
  if (jobs().contains(stream) && !touched().contains(stream)) drop(stream);
}

void Ledger::evict(const std::string& stream) {
  const auto found = jobs().find(stream);
  if (jobs().size() <= limits_.jobs_before_eviction || found == jobs().end() || touched().contains(stream)) return;
  const reduce::Job& waiting = found->second;
  // A study would only load its trial again.
  if (!waiting.pods.empty() || reported_.contains(stream) || jobs_.work_since_snapshot(stream) > kMostEventsToEvict ||
      !studies_.owner_of_trial(waiting.ns(), waiting.name()).empty())
    return;
  evicted_.insert(stream);
  drop(stream);
}

void Ledger::load_touched(size_t most) {
  for (; most > 0 && !touched_evicted_.empty(); --most) job(std::string(*touched_evicted_.begin()));
}

void Ledger::for_each_job(const std::function<void(const reduce::Job&)>& visit, const std::string& ns) {
  for (const auto& [stream, held] : jobs()) {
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
    const bool changed = jobs_.has_changed(stream);
    if (changed) {
      jobs_.flush_one(stream, staged_, std::bind_front(&Ledger::stage_job_rows, this));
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
