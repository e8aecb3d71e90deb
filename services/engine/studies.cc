#include "services/engine/studies.h"

#include "services/projections/studies.h"

namespace trainledger::engine {

Studies::Studies(const storage::Store& store) : store_(store), streams_(store) {
  for (const auto& row : store.studies({.live_only = true, .limit = SIZE_MAX})) find(row.stream);
}

void Studies::stage(const Event& event, storage::Commit& staged) {
  find(event.stream);
  const reduce::StudyHistory history = streams_.fold(event, staged);
  const reduce::Study& study = all().at(event.stream);
  for (const Trial& trial : history.trials) {
    if (study.trials.contains(trial.name)) {
      owners_[{study.ns(), trial.name}] = event.stream;
    } else {
      owners_.erase({study.ns(), trial.name});
    }
  }
}

void Studies::prepare_commit(storage::Commit& staged, Decisions& decisions) {
  pruned_.clear();
  streams_.flush(decisions, staged, [&](reduce::Study& study, bool live) {
    const StudySummary summary = summary_or_park(study);
    staged.studies.push_back(projections::study_row(study, summary, live && study.parked.empty()));
  });
}

const reduce::Study* Studies::find(const std::string& stream) {
  if (const reduce::Study* held = streams_.held(stream)) return held;
  const reduce::Study* loaded = pruned_.contains(stream) ? nullptr : streams_.load(stream);
  if (loaded == nullptr) return nullptr;
  for (const auto& [name, trial] : loaded->trials) owners_[{loaded->ns(), name}] = stream;
  return loaded;
}

const reduce::Study* Studies::named(const std::string& kind, const std::string& ns, const std::string& name) {
  for (const auto& [stream, study] : all()) {
    if (study.deleted_at == 0 && study.name() == name && study.ns() == ns && study.object.kind() == kind) return &study;
  }
  if (ns.empty() || name.empty()) return nullptr;
  for (const auto& row :
       store_.studies({.ns = ns, .name = name, .kind = kind, .deleted = false, .newest_first = true, .limit = 1})) {
    if (const reduce::Study* study = find(row.stream); study != nullptr && study->deleted_at == 0) return study;
  }
  return nullptr;
}

void Studies::release(const std::string& stream) {
  if (touched().contains(stream) || !all().contains(stream)) return;
  streams_.drop(stream);
  std::erase_if(owners_, [&](const auto& item) { return item.second == stream; });
}

std::string Studies::owner_of_trial(const std::string& ns, const std::string& name) const {
  const auto found = owners_.find({ns, name});
  return found == owners_.end() ? "" : found->second;
}

}  // namespace trainledger::engine
