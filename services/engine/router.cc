#include "services/engine/router.h"

#include <algorithm>

#include "services/model/strings.h"
#include "services/reduce/reduce.h"

namespace trainledger::engine {
namespace {

constexpr const char* kListedCursor = "listed ";

constexpr Millis kShortestGap = 5 * kSecond;
constexpr Millis kRecoverySpread = 30 * kSecond;

bool is_context(const std::string& kind) { return kind == names::kService || kind == names::kNode; }

bool starts_job(const std::string& kind) { return is_training_kind(kind) || kind == names::kTrialJob; }

bool is_resource(const std::string& kind) {
  return kind == names::kRuntime || kind == names::kClusterRuntime || kind == names::kConfigMap ||
         kind == names::kSecret;
}

bool is_stale(const Observation& seen, const storage::Route& route) {
  if (route.gone && seen.kind != names::kEvent) return true;
  if (seen.version == 0) return false;
  return seen.version == route.version ? !seen.deleted : seen.version < route.version && !seen.rewound;
}

bool has_ended(const Json& job_set) {
  return !condition(job_set, "Completed").is_null() || !condition(job_set, "Failed").is_null();
}

std::string key_prefix(const std::string& kind, const std::string& ns) {
  return kind + "/" + (ns.empty() ? "" : ns + "/");
}

}  // namespace

Router::Router(std::optional<Ledger>& ledger, const Clock& clock, OrphanLimits limits)
    : ledger_(ledger),
      clock_(clock),
      orphan_wait_(limits.wait),
      orphans_(limits.objects),
      orphaned_warnings_(limits.warnings) {}

void Router::submit(Input input) {
  std::visit([this](auto& value) { take(std::move(value)); }, input);
}

void Router::append(const std::string& stream, EventType type, Json body, const std::string& actor) {
  const storage::Head head = ledger_->head();
  ledger_->stage({.position = head.position + 1,
                  .time = event_time(),
                  .stream = stream,
                  .type = type,
                  .actor = actor,
                  .body = std::move(body)});
}

void Router::take(Observation seen) {
  if (is_context(seen.kind)) {
    const std::string key = object_key(seen.kind, seen.ns, seen.name);
    return set_context(key, std::move(seen));
  }
  const auto route = ledger_->route(seen.uid);
  if (route ? is_stale(seen, *route) : was_gone_at_last_list(seen)) return;
  const std::string stream = route ? route->stream : find_stream(seen);
  if (stream.empty()) return hold(std::move(seen));
  const bool is_child = stream != seen.uid;
  if (is_child &&
      (seen.kind == names::kTrial ? ledger_->studies().find(stream) == nullptr : ledger_->job(stream) == nullptr))
    return;  // Pruned.

  ledger_->stage_route(seen.uid,
                       {stream, seen.kind, seen.ns, seen.version, seen.deleted || seen.kind == names::kEvent});
  if (is_resource(seen.kind)) return record_resource(seen);
  if (is_study_kind(seen.kind) || seen.kind == names::kTrial) {
    record_for_study(ledger_->studies().find(stream), seen);
  } else {
    record(stream, seen, route.has_value());
  }
  if (route) return;
  if (const reduce::Job* job = seen.kind == names::kTrainJob ? ledger_->job(stream) : nullptr) adopt_as_trial(*job);
  if (const Millis created = created_at(seen.object);
      starts_job(seen.kind) && seen.listed && clock_.now() - created > kShortestGap) {
    append(stream, EventType::kObservationMissed, {{"from", created}, {"to", clock_.now()}});
  }
  for (Orphans* orphans : {&orphans_, &orphaned_warnings_}) {
    for (Observation& child : orphans->claim(seen.uid)) {
      claimed_.push_back(child);
      take(std::move(child));
    }
  }
}

void Router::hold(Observation seen) {
  (seen.kind == names::kEvent ? orphaned_warnings_ : orphans_).hold(std::move(seen), clock_.now());
}

// A late answer may tell of an object that came and went between two watches. No watch would tell of its end.
bool Router::was_gone_at_last_list(const Observation& seen) const {
  if (seen.listed || seen.deleted || seen.version == 0) return false;
  if (!starts_job(seen.kind) && !is_study_kind(seen.kind) && seen.kind != names::kTrial) return false;
  return std::ranges::any_of(std::array{std::string(), seen.ns}, [&](const std::string& ns) {
    const auto listed = listed_versions_.find(key_prefix(seen.kind, ns));
    return listed != listed_versions_.end() && seen.version <= listed->second;
  });
}

void Router::start_over() {
  // Back to the last lists that are durable.
  StringMap cursors = ledger_->store().cursors();
  for (auto& [prefix, version] : listed_versions_) version = parse_integer(cursors[kListedCursor + prefix]).value_or(0);
  for (Observation& child : std::exchange(claimed_, {})) take(std::move(child));
}

std::string Router::find_stream(const Observation& seen) {
  // A name has one holder at a time, so the one before must have been deleted.
  const auto succeed = [&](const auto* earlier) {
    // Creation times are in whole seconds, so within one the versions decide.
    const auto is_older = [&] {
      const int64_t version = ledger_->route(earlier->uid).value_or(storage::Route{}).version;
      return std::pair(earlier->created_at, seen.rewound || seen.version == 0 ? 0 : version) <=
             std::pair(created_at(seen.object), seen.version);
    };
    if (earlier != nullptr && is_older()) {
      take(Observation{
          .kind = seen.kind, .ns = seen.ns, .name = seen.name, .uid = earlier->uid, .deleted = true, .inferred = true});
    }
    return seen.uid;
  };
  if (starts_job(seen.kind)) return succeed(ledger_->job_named(seen.ns, seen.name, kind_of(seen.object)));
  if (is_study_kind(seen.kind)) return succeed(ledger_->studies().named(seen.kind, seen.ns, seen.name));
  if (is_resource(seen.kind)) return seen.uid;
  for (const auto& owner : seen.owners) {
    // An owner must be in the same namespace: nobody writes into the history of another's job.
    const auto route = ledger_->route(owner);
    if (!route || is_resource(route->kind) || route->ns != seen.ns) continue;
    // A study's stream takes its Trials and nothing else.
    const bool of_study = is_study_kind(route->kind) || route->kind == names::kTrial;
    if (seen.kind == names::kTrial ? route->kind == names::kExperiment : !of_study) return route->stream;
  }
  return "";
}

void Router::record(const std::string& stream, const Observation& seen, bool known) {
  static const reduce::Job kNewJob;
  if (known && seen.kind == names::kBatchJob) return;
  const reduce::Job* job = ledger_->job(stream);
  // Outcomes are recorded at the commit, when this JobSet would have hidden the ending of the one before.
  if (job != nullptr && seen.kind == names::kJobSet && seen.uid != uid_of(job->job_set) && has_ended(job->job_set)) {
    if (auto outcome = reduce::outcome_for(*job, /*informed=*/true))
      append(stream, EventType::kJobFinished, std::move(*outcome));
  }
  if (auto body = reduce::update_from(job != nullptr ? *job : kNewJob, seen)) {
    append(stream, seen.deleted ? EventType::kObjectDeleted : EventType::kObjectObserved, std::move(*body), seen.actor);
  }
}

void Router::record_resource(const Observation& seen) {
  const auto& resources = ledger_->resources();
  const auto present = std::ranges::find(resources, seen.uid, [](const auto& item) { return uid_of(item.second); });
  const bool has_it = present != resources.end();
  if (seen.deleted ? !has_it : has_it && present->second == seen.object) return;
  Json body = {{"kind", seen.kind},
               {"uid", seen.uid},
               {"object", seen.deleted ? pick(present->second, {"apiVersion", "kind", "metadata"}) : seen.object}};
  if (seen.version != 0) body["resourceVersion"] = seen.version;
  append(seen.uid, seen.deleted ? EventType::kResourceDeleted : EventType::kResourceObserved, std::move(body),
         seen.actor);
  for (const auto& [stream, job] : ledger_->jobs()) {
    if (job.pin && job.pin->runtime.is_null()) ledger_->touch(stream);
  }
  for (const auto& stream : ledger_->evicted()) ledger_->touch(stream);
}

void Router::take(Report report) {
  const reduce::Job* job = ledger_->studies().all().contains(report.stream) ? nullptr : ledger_->job(report.stream);
  if (job == nullptr) {
    if (const reduce::Study* study = ledger_->studies().find(report.stream)) take_for_study(*study, std::move(report));
    return;
  }
  // A pod's last output may still be on its way when the job's is erased.
  if (report.type == EventType::kOutputSaved && (job->outcome || job->suspended()) && job->output_erased)
    report.body.erase("text");
  if (const auto id = parse_report_id(text(field(report.body, "reportId"))); id && job->seen_reports.has(*id)) return;
  if (report.type == EventType::kPodsListed && job->pods_listed) return;

  // An effect that is retried with the same result has nothing to add.
  const auto earlier = job->effect_results.find(text(field(report.body, "effect")));
  if (earlier != job->effect_results.end() && !earlier->second.contains("lost") &&
      field(earlier->second, "code") == field(report.body, "code") &&
      field(earlier->second, "message") == field(report.body, "message")) {
    return;
  }
  append(report.stream, report.type, std::move(report.body), report.actor);
}

void Router::take(const Listed& listed) {
  if (!is_context(listed.kind)) {
    listed_versions_[key_prefix(listed.kind, listed.ns)] = listed.version;
    ledger_->stage_cursor(kListedCursor + key_prefix(listed.kind, listed.ns), std::to_string(listed.version));
    for (const auto& uid : ledger_->present_uids(listed.kind, listed.ns)) {
      const auto route = listed.uids.contains(uid) ? std::nullopt : ledger_->route(uid);
      if (!route || (listed.version != 0 && route->version > listed.version)) continue;
      take(Observation{.kind = listed.kind, .ns = route->ns, .uid = uid, .deleted = true, .inferred = true});
    }
    return;
  }
  const std::string prefix = key_prefix(listed.kind, listed.ns);
  std::erase_if(context_, [&](const auto& item) {
    return item.first.starts_with(prefix) && !listed.uids.contains(item.second.uid);
  });
  listed_context_.insert(prefix);
  for (const auto& [stream, keys] : interests_) ledger_->touch(stream);
}

void Router::take(Cursor cursor) { ledger_->stage_cursor(cursor.name, std::move(cursor.value)); }

void Router::take(const Gap& gap) {
  const auto tell = [&](const reduce::Job& job) {
    if (job.outcome || job.created_at >= gap.to) return;
    // Each watch tells of the same outage as it recovers, some a little later than others.
    if (gap.from < job.unobserved_until && gap.to - job.unobserved_until < kRecoverySpread) return;
    append(job.uid, EventType::kObservationMissed,
           {{"from", std::max({gap.from, job.created_at, job.unobserved_until})}, {"to", gap.to}});
  };
  ledger_->for_each_job(tell, gap.ns);
}

void Router::set_context(const std::string& key, Observation seen) {
  const auto known = context_.find(key);
  if (known != context_.end() && !seen.rewound && seen.version != 0 && seen.version < known->second.version) return;
  if (!seen.deleted) {
    seen.owners.clear();
    context_[key] = std::move(seen);
  } else {
    listed_context_.insert(key_prefix(seen.kind, seen.ns));
    if (context_.erase(key) == 0) return;
  }
  for (auto next = interested_.lower_bound({key, ""}); next != interested_.end() && next->first == key; ++next) {
    ledger_->touch(next->second);
  }
}

void Router::show_context(const reduce::Job& job) {
  if (auto keys = reduce::context_of(job); keys != interests_[job.uid]) {
    forget(job.uid);
    for (const auto& key : keys) interested_.emplace(key, job.uid);
    interests_[job.uid] = std::move(keys);
  }
  for (const auto& key : interests_[job.uid]) {
    const auto parts = split(key, '/');
    const auto found = context_.find(key);
    if (found != context_.end()) {
      record(job.uid, found->second, true);
    } else if (parts.size() == 3 &&
               std::ranges::any_of(listed_context_, [&](const auto& prefix) { return key.starts_with(prefix); })) {
      record(job.uid, {.kind = std::string(parts[0]), .name = std::string(parts[2]), .deleted = true}, true);
    }
  }
}

void Router::forget(const std::string& stream) {
  for (const auto& key : interests_[stream]) interested_.erase({key, stream});
  interests_.erase(stream);
}

void Router::expire_orphans() {
  orphans_.drop_before(clock_.now() - orphan_wait_);
  orphaned_warnings_.drop_before(clock_.now() - orphan_wait_);
}

}  // namespace trainledger::engine
