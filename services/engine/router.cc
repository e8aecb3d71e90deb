#include "services/engine/router.h"

#include <algorithm>

#include "services/json/objects.h"
#include "services/model/strings.h"
#include "services/reduce/reduce.h"

namespace trainledger::engine {
namespace {

constexpr const char* kListedCursor = "listed ";

constexpr Millis kShortestGap = 5 * kSecond;
constexpr Millis kRecoverySpread = 30 * kSecond;

bool starts_job(const std::string& kind) { return is_training_kind(kind) || kind == names::kTrialJob; }

bool is_resource(const std::string& kind) {
  return kind == names::kRuntime || kind == names::kClusterRuntime || kind == names::kConfigMap ||
         kind == names::kSecret;
}

// That of a job or study; null for anything else.
const Manifest& head_of(const Observation& seen) {
  return is_study_kind(seen.kind) ? state_as<StudyObject>(seen.state).head : state_as<JobObject>(seen.state).head;
}

bool is_stale(const Observation& seen, const storage::Route& route) {
  if (route.gone && seen.kind != names::kEvent) return true;
  if (seen.version == 0) return false;
  return seen.version == route.version ? !seen.deleted : seen.version < route.version && !seen.rewound;
}

bool is_known_to(const reduce::Job& job, const JobEvent& body) {
  // An effect that is retried with the same result has nothing to add.
  const auto has_result = [&](const std::string& effect, int64_t code, const std::string& message) {
    const auto earlier = job.effect_results.find(effect);
    return earlier != job.effect_results.end() && !earlier->second.lost && earlier->second.code == code &&
           earlier->second.message == message;
  };
  if (const auto* done = std::get_if<EffectDone>(&body)) return has_result(done->effect, 0, "");
  if (const auto* failed = std::get_if<EffectFailed>(&body))
    return has_result(failed->effect, failed->code, failed->message);
  if (const auto* report = std::get_if<ProgressReported>(&body)) {
    const auto id = parse_report_id(report->report_id);
    return id && job.seen_reports.has(*id);
  }
  return std::holds_alternative<PodsListed>(body) && job.pods_listed;
}

}  // namespace

Router::Router(Recorder& recorder, JobContext& context, StudyRouter& studies, OrphanLimits limits)
    : recorder_(recorder),
      context_(context),
      studies_(studies),
      orphan_wait_(limits.wait),
      orphans_(limits.objects),
      orphaned_warnings_(limits.warnings) {}

void Router::submit(Input input) {
  std::visit([this](auto& value) { take(std::move(value)); }, input);
}

void Router::take(Observation seen) {
  if (JobContext::holds_kind(seen.kind)) return context_.take(std::move(seen));
  const auto route = ledger().route(seen.uid);
  if (route ? is_stale(seen, *route) : was_gone_at_last_list(seen)) return;
  const std::string stream = route ? route->stream : find_stream(seen);
  if (stream.empty()) return hold(std::move(seen));
  const bool is_child = stream != seen.uid;
  if (is_child &&
      (seen.kind == names::kTrial ? ledger().studies().find(stream) == nullptr : ledger().job(stream) == nullptr))
    return;  // Pruned.

  ledger().stage_route(seen.uid,
                       {stream, seen.kind, seen.ns, seen.version, seen.deleted || seen.kind == names::kEvent});
  if (is_resource(seen.kind)) return record_resource(seen);
  if (is_study_kind(seen.kind) || seen.kind == names::kTrial) {
    studies_.record(ledger().studies().find(stream), seen);
  } else if (!route || seen.kind != names::kBatchJob) {
    recorder_.record(stream, seen);
  }
  if (route) return;
  if (const reduce::Job* job = seen.kind == names::kTrainJob ? ledger().job(stream) : nullptr)
    studies_.adopt_as_trial(*job);
  if (const Millis created = head_of(seen)->metadata.created_at;
      starts_job(seen.kind) && seen.listed && recorder_.now() - created > kShortestGap) {
    recorder_.append(stream, ObservationMissed{created, recorder_.now()});
  }
  for (Orphans* orphans : {&orphans_, &orphaned_warnings_}) {
    for (Observation& child : orphans->claim(seen.uid)) {
      claimed_.push_back(child);
      take(std::move(child));
    }
  }
}

void Router::hold(Observation seen) {
  (seen.kind == names::kEvent ? orphaned_warnings_ : orphans_).hold(std::move(seen), recorder_.now());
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
  StringMap cursors = ledger().store().cursors();
  for (auto& [prefix, version] : listed_versions_) version = parse_integer(cursors[kListedCursor + prefix]).value_or(0);
  for (Observation& child : std::exchange(claimed_, {})) take(std::move(child));
}

std::string Router::find_stream(const Observation& seen) {
  // A name has one holder at a time, so the one before must have been deleted.
  const auto succeed = [&](const auto* earlier) {
    // Creation times are in whole seconds, so within one the versions decide.
    const auto is_older = [&] {
      const int64_t version = ledger().route(earlier->uid).value_or(storage::Route{}).version;
      return std::pair(earlier->created_at, seen.rewound || seen.version == 0 ? 0 : version) <=
             std::pair(head_of(seen)->metadata.created_at, seen.version);
    };
    if (earlier != nullptr && is_older()) {
      take(Observation{
          .kind = seen.kind, .ns = seen.ns, .name = seen.name, .uid = earlier->uid, .deleted = true, .inferred = true});
    }
    return seen.uid;
  };
  if (starts_job(seen.kind)) return succeed(ledger().job_named(seen.ns, seen.name, head_of(seen)->kind));
  if (is_study_kind(seen.kind)) return succeed(ledger().studies().named(seen.kind, seen.ns, seen.name));
  if (is_resource(seen.kind)) return seen.uid;
  // The MPI operator's launcher has its job's name in place of an owner.
  if (const Pod* pod = std::get_if<Pod>(&seen.state);
      seen.kind == names::kReplicaPod && pod != nullptr && pod->job_set.empty()) {
    const reduce::Job* job =
        seen.owners.empty() ? nullptr : ledger().job_named(seen.ns, seen.owners.front(), names::kMpiJob);
    return job != nullptr && job->created_at <= pod->created_at ? job->uid : "";
  }
  for (const auto& owner : seen.owners) {
    // An owner must be in the same namespace: nobody writes into the history of another's job.
    const auto route = ledger().route(owner);
    if (!route || is_resource(route->kind) || route->ns != seen.ns) continue;
    // A study's stream takes its Trials and nothing else.
    const bool of_study = is_study_kind(route->kind) || route->kind == names::kTrial;
    if (seen.kind == names::kTrial ? route->kind == names::kExperiment : !of_study) return route->stream;
  }
  return "";
}

void Router::record_resource(const Observation& seen) {
  const auto& resources = ledger().resources();
  const auto present = std::ranges::find(resources, seen.uid, [](const auto& item) { return uid_of(item.second); });
  const auto& object = state_as<JsonText>(seen.state);
  const bool has_it = present != resources.end();
  if (seen.deleted ? !has_it : has_it && present->second == tree_of(object)) return;
  ResourceUpdate update{seen.kind, seen.uid,
                        seen.deleted ? text_of(pick(present->second, {"apiVersion", "kind", "metadata"})) : object,
                        seen.version};
  recorder_.append(seen.uid,
                   seen.deleted ? StoreEvent(ResourceDeleted{std::move(update)}) : ResourceObserved{std::move(update)},
                   seen.actor);
  for (const auto& [stream, job] : ledger().jobs()) {
    if (job.pin && job.pin->runtime.is_null()) ledger().touch(stream);
  }
  for (const auto& stream : ledger().evicted()) ledger().touch(stream);
}

void Router::take(Report report) {
  const reduce::Job* job = ledger().studies().all().contains(report.stream) ? nullptr : ledger().job(report.stream);
  if (job == nullptr) {
    if (const reduce::Study* study = ledger().studies().find(report.stream)) studies_.take(*study, std::move(report));
    return;
  }
  auto* body = std::get_if<JobEvent>(&report.body);
  if (body == nullptr || is_known_to(*job, *body)) return;
  // A pod's last output may still be on its way when the job's is erased.
  if (auto* saved = std::get_if<OutputSaved>(body);
      saved != nullptr && (job->outcome || job->suspended()) && job->output_erased)
    saved->erase();
  recorder_.append(report.stream, std::move(report.body), report.actor);
}

void Router::take(const Listed& listed) {
  if (JobContext::holds_kind(listed.kind)) return context_.take(listed);
  listed_versions_[key_prefix(listed.kind, listed.ns)] = listed.version;
  ledger().stage_cursor(kListedCursor + key_prefix(listed.kind, listed.ns), std::to_string(listed.version));
  for (const auto& uid : ledger().present_uids(listed.kind, listed.ns)) {
    const auto route = listed.uids.contains(uid) ? std::nullopt : ledger().route(uid);
    if (!route || (listed.version != 0 && route->version > listed.version)) continue;
    take(Observation{.kind = listed.kind, .ns = route->ns, .uid = uid, .deleted = true, .inferred = true});
  }
}

void Router::take(storage::OutputPiece piece) {
  const reduce::Job* job = ledger().job(piece.stream);
  if (job != nullptr && !((job->outcome || job->suspended()) && job->output_erased))
    ledger().stage_output(std::move(piece));
}

void Router::take(Cursor cursor) { ledger().stage_cursor(cursor.name, std::move(cursor.value)); }

void Router::take(const Gap& gap) {
  const auto tell = [&](const reduce::Job& job) {
    if (job.outcome || job.created_at >= gap.to) return;
    // Each watch tells of the same outage as it recovers, some a little later than others.
    if (gap.from < job.unobserved_until && gap.to - job.unobserved_until < kRecoverySpread) return;
    recorder_.append(job.uid, ObservationMissed{std::max({gap.from, job.created_at, job.unobserved_until}), gap.to});
  };
  ledger().for_each_job(tell, gap.ns);
}

void Router::expire_orphans() {
  orphans_.drop_before(recorder_.now() - orphan_wait_);
  orphaned_warnings_.drop_before(recorder_.now() - orphan_wait_);
}

}  // namespace trainledger::engine
