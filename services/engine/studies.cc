#include "services/engine/studies.h"

#include "services/engine/history.h"
#include "services/engine/parking.h"
#include "services/projections/history.h"
#include "services/projections/studies.h"

namespace trainledger::engine {

Studies::Studies(const storage::Store& store) : store_(store) {
  for (const auto& row : store.studies({.live_only = true, .limit = SIZE_MAX})) find(row.stream);
}

void Studies::stage(const Event& event, storage::Commit& staged) {
  find(event.stream);
  reduce::Study& study = studies_[event.stream];
  const reduce::StudyHistory history = reduce::reduce(study, event);
  projections::add_history_rows(event, study, history, staged);
  for (const reduce::Trial& trial : history.trials) {
    if (study.trials.contains(trial.name)) {
      owners_[{study.ns(), trial.name}] = event.stream;
    } else {
      owners_.erase({study.ns(), trial.name});
    }
  }
  ++events_since_snapshot_[event.stream];
  touched_.insert(event.stream);
  changed_.insert(event.stream);
}

void Studies::prepare_commit(storage::Commit& staged, std::map<std::string, reduce::Decision>& decisions) {
  pruned_.clear();
  for (const auto& stream : std::exchange(touched_, {})) {
    reduce::Study& study = studies_.at(stream);
    reduce::Decision& decision = decisions[stream] = decide_or_park(study);
    if ((changed_.erase(stream) == 0 && study.parked.empty()) || study.object.is_null()) continue;
    const Json view = view_or_park(study);
    if (!study.parked.empty()) decision = {.live = false};
    staged.studies.push_back(projections::study_row(study, view, decision.live));
    if (int64_t& events = events_since_snapshot_[stream]; events >= kEventsPerSnapshot && study.parked.empty()) {
      staged.snapshots.push_back({stream, study.position, reduce::kReducerVersion, reduce::save(study)});
      events = 0;
    }
  }
}

void Studies::guard(const std::string& stream, const std::function<void(const reduce::Study&)>& work) {
  reduce::Study& study = studies_.at(stream);
  run_or_park(study.parked, [&] { work(study); });
  if (!study.parked.empty()) touched_.insert(stream);
}

const reduce::Study* Studies::find(const std::string& stream) {
  if (const auto found = studies_.find(stream); found != studies_.end()) return &found->second;
  if (pruned_.contains(stream)) return nullptr;
  LoadedStudy loaded = load_study(store_, stream);
  if (loaded.study.uid.empty()) return nullptr;
  for (const auto& [name, trial] : loaded.study.trials) owners_[{loaded.study.ns(), name}] = stream;
  events_since_snapshot_[stream] = loaded.folded;
  touched_.insert(stream);
  return &(studies_[stream] = std::move(loaded.study));
}

const reduce::Study* Studies::named(const std::string& kind, const std::string& ns, const std::string& name) {
  for (const auto& [stream, study] : studies_) {
    if (study.deleted_at == 0 && study.name() == name && study.ns() == ns && kind_of(study.object) == kind)
      return &study;
  }
  if (ns.empty() || name.empty()) return nullptr;
  for (const auto& row :
       store_.studies({.ns = ns, .name = name, .kind = kind, .deleted = false, .newest_first = true, .limit = 1})) {
    if (const reduce::Study* study = find(row.stream); study != nullptr && study->deleted_at == 0) return study;
  }
  return nullptr;
}

void Studies::release(const std::string& stream) {
  if (touched_.contains(stream) || studies_.erase(stream) == 0) return;
  events_since_snapshot_.erase(stream);
  std::erase_if(owners_, [&](const auto& item) { return item.second == stream; });
}

std::string Studies::owner_of_trial(const std::string& ns, const std::string& name) const {
  const auto found = owners_.find({ns, name});
  return found == owners_.end() ? "" : found->second;
}

}  // namespace trainledger::engine
