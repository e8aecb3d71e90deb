#include "services/engine/ledger.h"

#include "services/engine/history.h"
#include "services/engine/rebuild.h"
#include "services/engine/retention.h"
#include "services/engine/usage.h"
#include "services/reduce/view.h"

namespace trainledger::engine {
namespace {

// A short stream folds faster than its snapshot would be written, and takes less room.
constexpr int64_t kEventsPerSnapshot = 256;
constexpr size_t kSamplesPerEvent = 20;

}  // namespace

Ledger::Ledger(storage::Store& store, std::vector<std::string> metric_labels)
    : store_(store), head_(store.head()), metric_labels_(std::move(metric_labels)), studies_(store) {
  if (head_.position == 0) staged_.cursors = table_marks(metric_labels_);
  for (const auto& [key, object] : store.resources()) resources_[key] = parse_json(object, "a stored resource");
  for (const auto& stream : store.live_streams()) job(stream);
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
    add_pruning_rows(event, storage::horizon_of(store_), staged_);
    for (const auto& stream : staged_.pruned) studies_.mark_pruned(stream);
  } else if (event.type == EventType::kResourceObserved) {
    stage_resource(object_key(object), object);
  } else if (event.type == EventType::kResourceDeleted) {
    const auto present = resources_.find(object_key(object));
    if (present != resources_.end() && uid_of(present->second) == event.stream)
      stage_resource(object_key(object), nullptr);
  } else {
    stage_resource(event.type == EventType::kStoreCreated ? kOriginKey : kSettingsKey, body);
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
  const reduce::History history = reduce::reduce(state, event);
  add_history_rows(event, history, staged_);
  add_usage_rows(state, history.archived_usage, staged_);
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
}

void Ledger::stage_resource(const std::string& key, Json object) {
  ++resources_revision_;
  staged_.resources[key] = object.is_null() ? "" : dump(object);
  if (object.is_null()) {
    resources_.erase(key);
  } else {
    resources_[key] = std::move(object);
  }
}

void Ledger::stage_job_rows(const reduce::Job& job, bool live) {
  const Json view = reduce::job_view(job);
  staged_.jobs.push_back(job_row(job, view, live));
  if (usage_changed_.erase(job.uid) > 0) add_usage_rows(job, reduce::usage_of(job), staged_);

  const auto [tallied, unknown] = tallied_.try_emplace(job.uid);
  if (unknown) {
    for (const auto& row : store_.jobs({.uid = job.uid}))
      tallied->second = facts_in(parse_json(row.view, "a stored job"), metric_labels_);
  }
  JobFacts facts = facts_in(view, metric_labels_);
  add_tallies(tallied->second, facts, staged_.tallies);
  tallied->second = std::move(facts);

  if (int64_t& work = work_since_snapshot_[job.uid]; work >= kEventsPerSnapshot) {
    staged_.snapshots.push_back({job.uid, job.position, reduce::kReducerVersion, reduce::save(job)});
    work = 0;
  }
}

std::map<std::string, reduce::Decision> Ledger::commit() {
  std::map<std::string, reduce::Decision> decisions;
  for (const auto& stream : touched_) {
    const reduce::Job& state = jobs_.at(stream);
    const reduce::Decision& decision = decisions[stream] = reduce::decide(state);
    if (!changed_.contains(stream) || state.object.is_null()) continue;
    stage_job_rows(state, decision.live);
  }
  studies_.prepare_commit(staged_, decisions);
  std::erase_if(staged_.tallies, [](const auto& item) { return item.second == 0; });
  if (!staged_.empty()) store_.append(staged_);
  staged_ = {};
  touched_.clear();
  changed_.clear();
  return decisions;
}

const reduce::Job* Ledger::job(const std::string& stream) {
  if (const auto found = jobs_.find(stream); found != jobs_.end()) return &found->second;
  if (std::ranges::count(staged_.pruned, stream) > 0) return nullptr;
  LoadedJob loaded = load_job(store_, stream);
  if (loaded.job.uid.empty()) return nullptr;
  if (loaded.job.deleted_at == 0) streams_by_name_.emplace(object_key(loaded.job.object), stream);
  work_since_snapshot_[stream] = loaded.folded;
  touched_.insert(stream);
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

void Ledger::release(const std::string& stream) {
  studies_.release(stream);
  const auto found = jobs_.find(stream);
  if (found == jobs_.end() || touched_.contains(stream)) return;
  const auto named = streams_by_name_.find(object_key(found->second.object));
  if (named != streams_by_name_.end() && named->second == stream) streams_by_name_.erase(named);
  work_since_snapshot_.erase(stream);
  tallied_.erase(stream);
  jobs_.erase(found);
}

std::optional<storage::Route> Ledger::route(const std::string& uid) const {
  const auto staged = staged_.routes.find(uid);
  return staged != staged_.routes.end() ? staged->second : store_.route(uid);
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
