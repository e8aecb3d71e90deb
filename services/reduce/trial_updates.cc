#include <fmt/core.h>

#include "services/model/strings.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/options.h"
#include "services/reduce/plan.h"
#include "services/reduce/study_decide.h"

// The way from a trial's job into its study's stream.
namespace trainledger::reduce {
namespace {

// A study's deletion may be seen after that of its jobs, which must not be made again meanwhile.
constexpr Millis kRerunPause = kSecond;
constexpr size_t kNamesShown = 20;

// What a trial returns or reports beats whatever it prints.
const Measurement& measurement_of(const Job& job) {
  for (const Measurement* guessed : {&job.inferred, &job.scalars}) {
    if (job.reported.reports == 0 && job.printed.reports == 0 && guessed->reports > 0) return *guessed;
  }
  const bool reported = job.reported.reports > 0 || (job.printed.reports == 0 && !job.reported.ranges.empty());
  return reported ? job.reported : job.printed;
}

// A job of another controller's has only its latest values.
std::map<std::string, Range> metrics_of(const Job& job) {
  std::map<std::string, Range> metrics = measurement_of(job).ranges;
  for (const Measurement* other : {&job.reported, &job.printed})
    metrics.insert(other->ranges.begin(), other->ranges.end());
  if (job.rule) return metrics;
  for (const auto& [name, value] : job.progress.latest.metrics) {
    const std::string finite = finite_number(value) ? value : "";
    metrics[name] = {finite, finite, value};
  }
  return metrics;
}

class Reader {
 public:
  Reader(const Study& study, const Trial& trial, const Surroundings& around)
      : study_(study), around_(around), next_(trial), now_(around.now) {}

  const Trial& next() const { return next_; }

  void read_absence() {
    if (next_.origin == TrialOrigin::kObserved && next_.finished()) next_.job_gone = true;
    if (next_.finished() || (!study_.managed && study_.deleted_at == 0)) return;
    if (study_.outcome)
      return finish(TrialState::kKilled, {"NotStarted", "the study ended before the trial could start", now_});
    if (!next_.plan && runs_recovering_batch_jobs()) next_.plan = plan_of({}, around_.fleet, now_, kMostRelaxations);
    // Ours were rendered when they were drawn.
    if (next_.origin != TrialOrigin::kObserved || !study_.spec.errors.empty()) return;
    try {
      render::job_of(study_.defaults.object, study_.spec, next_);
    } catch (const Error& error) {
      finish(TrialState::kKilled,
             {"NotStarted", fmt::format("another controller's trial cannot be run again: {}", error.what()), now_});
    }
  }

  void read(const Job& job, bool informed) {
    if (next_.job.empty()) next_.refusal = {};
    next_.job = job.uid;
    next_.job_kind = job.object.kind();
    next_.job_gone = job.deleted_at != 0;
    next_.job_queued = !job.queue().empty();
    next_.job_stopped = !job.stop_reason().empty();
    next_.job_unmeasured = study_.is_ours() && study_.is_experiment() && !job.rule && !next_.job_gone;
    next_.job_adopted = job.rule && job.rule->adopted;
    if (next_.finished()) return;
    if (next_.lost) return prepare_rerun(job);
    // Katib's own Trial objects tell how its trials fare.
    if (!study_.managed && next_.origin == TrialOrigin::kObserved && study_.is_experiment()) return;
    if (next_.job_stopped && next_.stop.reason.empty())
      next_.stop = {reasons::kStopped, "the trial was stopped on request", now_};

    // Any other kind of job ends itself.
    if (const auto note = job.is_batch_job() && !job.outcome && study_.is_ours() ? reason_to_stop(job) : std::nullopt;
        note && next_.stop.reason.empty())
      next_.stop = *note;
    for (const auto& [uid, record] : job.pods) next_.started_at = earliest(next_.started_at, record.started_at);
    // Once it reports, the marks that its output gave mean nothing.
    const std::vector<Mark>& marks = measurement_of(job).marks;
    next_.judged = std::min<int64_t>(next_.judged, std::ranges::mismatch(next_.marks, marks).in2 - marks.begin());
    next_.marks = marks;
    const Diagnosis diagnosis = diagnose(job);
    if (informed && conclude(job, diagnosis)) {
      // Nothing else would stop a batch Job that hangs, even if the trial does not run again.
      if (next_.finished() && next_.state != TrialState::kSucceeded && job.is_batch_job() && recovers(job) &&
          !job.concluded() && !job.suspended())
        next_.lost = true;
      return;
    }
    if (job.outcome) return;
    // One that is being stopped waits for nothing, though its job is no longer running.
    const bool runs =
        diagnosis.phase == Phase::kRunning || (next_.state == TrialState::kRunning && !next_.stop.reason.empty());
    next_.state = runs ? TrialState::kRunning : TrialState::kPending;
    next_.stuck = diagnosis.stuck || (diagnosis.phase == Phase::kSuspended && !next_.job_stopped);
    next_.note = next_.stuck ? diagnosis.note : Note{};
  }

 private:
  bool runs_recovering_batch_jobs() const {
    const std::string& given = study_.object.annotation(names::kRecoveryAnnotation);
    const std::string& kind = study_.object.spec->trial_kind;
    return study_.is_experiment() && (kind.empty() || kind == names::kBatchJob) &&
           (given.empty() ? around_.settings.recovery : given == "true");
  }

  // False while the job goes on.
  bool conclude(const Job& job, const Diagnosis& diagnosis) {
    const bool stopping = !next_.stop.reason.empty();
    const bool deleted = job.outcome && job.outcome->note.reason == reasons::kDeleted;
    if (study_.is_ours() && study_.is_experiment() && !job.rule)
      return next_.job_gone && lose("its job was deleted before its metrics were read");
    if (next_.object_deleted && !job.outcome && !stopping) return lose("its Trial was deleted");
    if (job.is_batch_job() && job.is_recovering() && !stopping && !(job.outcome && job.outcome->succeeded))
      return lose(job.recovery.decisions.back().evidence);
    if (deleted && !stopping) return lose("its job was deleted");

    const auto matches = [&](const std::string& path) { return render::meets_condition(job.object, path); };
    const bool has_conditions = !study_.spec.failure_condition.empty() || !study_.spec.success_condition.empty();
    const bool trained = next_.job_adopted && has_trained(job);
    const bool said_failed = !trained && matches(study_.spec.failure_condition);
    const bool said_succeeded = trained || (!said_failed && matches(study_.spec.success_condition));
    const bool stopped = stopping && (deleted || (next_.job_stopped && !job.has_live_pod()));
    // The conditions are about the job's status, which follows its outcome.
    const bool ended = job.outcome && (!has_conditions || job.concluded());
    if (!said_failed && !said_succeeded && !stopped && !ended) return false;
    if (next_.job_ended_at == 0) next_.job_ended_at = now_;
    // After an outage the wait has run out while the watches are still catching up.
    if (job.outcome && now_ >= next_.job_ended_at + kPodUpdateWait && now_ < job.time + kPodUpdateWait)
      next_.job_ended_at = job.time;
    if (awaits_pods(job)) return true;

    next_.metrics = metrics_of(job);
    if (const std::string& strategy = study_.spec.strategy; strategy != "latest")
      next_.at_objective = strategy == "min" ? measurement_of(job).at_min : measurement_of(job).at_max;
    if (!said_failed && (said_succeeded || (job.outcome && job.outcome->succeeded))) {
      succeed(trained && !job.outcome ? now_ : diagnosis.note.since);
    } else if (stopping) {
      stop_early();
    } else if (diagnosis.phase != Phase::kFailed) {
      finish(TrialState::kFailed, {"FailureCondition", "the job meets the template's failureCondition", now_});
    } else if (is_not_its_fault(job)) {
      lose(diagnosis.note.message);
    } else {
      finish(TrialState::kFailed, diagnosis.note);
    }
    return true;
  }

  // Whatever became of the sidecar beside it.
  static bool has_trained(const Job& job) {
    return std::ranges::any_of(job.pods, [&](const auto& item) {
      const PodRecord& record = item.second;
      const auto main = std::ranges::find(record.pod.containers, job.rule->container, &Container::name);
      return !record.live() && !primary_container(job, record).empty() && main != record.pod.containers.end() &&
             main->exit && main->exit->code == 0;
    });
  }

  static bool is_not_its_fault(const Job& job) {
    if (job.outcome->note.reason == reasons::kJobSetLost) return true;
    const auto attempts = attempts_of(job);
    if (!job.outcome->from_job_set || attempts.empty() || !attempts.back().failure) return false;
    const Failure& failure = *attempts.back().failure;
    return failure.failure_class == FailureClass::kInfrastructure ||
           failure.failure_class == FailureClass::kPreemption || failure.note.reason == reasons::kPodDeleted;
  }

  // The output of a pod that has ended is always read to its end, or given up on; and pods that stay unheard of are
  // asked for. Only the cause of a failure has a deadline.
  bool awaits_pods(const Job& job) const {
    if (!job.rule) return false;
    if (lacks_pod_updates(job)) return true;
    for (const auto& [uid, record] : job.pods) {
      if (!record.live() && !record.output_read && !primary_container(job, record).empty()) return true;
    }
    if (!job.outcome || now_ >= next_.job_ended_at + kPodUpdateWait) return false;
    if (job.outcome->succeeded) return !job.rule->ignores_output && job.has_live_pod();

    // What a failed pod printed last may show that the machine was to blame.
    const auto attempts = attempts_of(job);
    const PodRecord* culprit = !attempts.empty() && attempts.back().failure ? attempts.back().failure->record : nullptr;
    if (culprit != nullptr && culprit->fault) return !culprit->gone && !culprit->saved_output && !is_not_its_fault(job);
    return job.has_live_pod();
  }

  // Empty unless its last value of the objective is not finite.
  std::string divergence() const {
    const std::string& objective = study_.spec.measure.objective;
    const auto found = next_.metrics.find(objective);
    const std::string_view word = found == next_.metrics.end() ? "" : non_finite_word(found->second.latest);
    if (word.empty()) return "";
    return found->second.min.empty() ? fmt::format("its {} was {}, which is not a finite number", objective, word)
                                     : fmt::format("its last {} was {}", objective, word);
  }

  void stop_early() {
    if (next_.stop.reason == reasons::kDiverged || next_.stop.reason == reasons::kSlow)
      return finish(TrialState::kFailed, next_.stop);
    const bool pruned = next_.stop.reason == reasons::kPruned;
    const std::string diverged = divergence();
    next_.objective = objective_in(study_.spec, next_.metrics);
    finish(pruned ? TrialState::kPruned : TrialState::kKilled, {next_.stop.reason,
                                                                diverged.empty() ? next_.stop.message
                                                                : pruned         ? diverged
                                                                                 : next_.stop.message + "; " + diverged,
                                                                now_});
  }

  void succeed(Millis time) {
    const std::string& objective = study_.spec.measure.objective;
    next_.objective = objective_in(study_.spec, next_.metrics);
    if (const std::string diverged = divergence(); !diverged.empty()) {
      const bool began_well = !next_.metrics.at(objective).min.empty();
      return finish(TrialState::kNoMetrics,
                    {began_well ? "Diverged" : name_of(TrialState::kNoMetrics), diverged, time});
    }
    if (next_.objective) return finish(TrialState::kSucceeded, {"Succeeded", "the trial succeeded", time});

    std::vector<std::string> seen;
    for (const auto& [name, range] : next_.metrics) {
      if (seen.size() < kNamesShown) seen.push_back(name);
    }
    const std::string message =
        next_.metrics.contains(objective)
            ? fmt::format("its {} was {}, which is not a finite number", objective, next_.metrics[objective].latest)
        : seen.empty() ? fmt::format("it gave no {}, and no other metric was seen", objective)
                       : fmt::format("it gave no {}; the names seen were {}", objective, join(seen, ", "));
    finish(TrialState::kNoMetrics, {name_of(TrialState::kNoMetrics), message, time});
  }

  bool lose(const std::string& why) {
    if (study_.outcome || !study_.is_ours()) {
      finish(TrialState::kKilled, {reasons::kDeleted, why, now_});
    } else if (next_.reruns >= study_.spec.max_reruns) {
      finish(TrialState::kFailed,
             {"TooManyReruns", fmt::format("it was lost in each of {} runs; the last time, {}", next_.reruns + 1, why),
              now_});
    } else {
      next_.lost = true;
      ++next_.reruns;
      next_.state = TrialState::kPending;
      next_.note = {"Lost", why, now_};
      next_.stuck = false;
    }
    return true;
  }

  // Nothing would see to a batch Job that finds no place, so it only prefers other nodes.
  AttemptPlan plan_after(const Job& job) const {
    AttemptPlan plan = plan_of(job, around_.fleet, now_, kMostRelaxations);
    plan.attempt = next_.reruns + 1;
    if (!next_.plan) return plan;
    if (!plan.checkpoint) plan.checkpoint = next_.plan->checkpoint;
    plan.disfavoured.insert(next_.plan->disfavoured.begin(), next_.plan->disfavoured.end());
    return plan;
  }

  void prepare_rerun(const Job& job) {
    const bool is_planned = job.is_batch_job() && recovers(job);
    if (!next_.job_gone || (is_planned && job.has_live_pod())) return;
    next_ = {.number = next_.number,
             .name = next_.name,
             .parameters = next_.parameters,
             .origin = next_.origin,
             .parent = next_.parent,
             .template_text = next_.template_text,
             .created_at = next_.created_at,
             .started_at = next_.started_at,
             .state = next_.state,
             .note = next_.note,
             .reruns = next_.reruns,
             .rerun_at = now_ + kRerunPause,
             .plan = is_planned ? std::optional(plan_after(job)) : std::nullopt,
             .object = next_.object,
             .object_state = next_.object_state};
  }

  void finish(TrialState state, Note note) {
    next_.state = state;
    next_.finished_at = std::max(note.since, next_.created_at);
    next_.note = std::move(note);
    next_.stuck = false;
  }

  const Study& study_;
  const Surroundings& around_;
  Trial next_;
  Millis now_;
};

}  // namespace

std::optional<StudyEvent> trial_update(const Study& study, const Trial& trial, const Job* job,
                                       const Surroundings& around, bool informed) {
  if (!study.parked.empty()) return std::nullopt;
  Reader reader(study, trial, around);
  if (job != nullptr) {
    reader.read(*job, informed);
  } else if (informed) {
    reader.read_absence();
  }
  const Trial& next = reader.next();
  if (next == trial) return std::nullopt;
  TrialChange change = TrialChange::between(trial, next);
  if (next.finished() && !trial.finished()) return TrialFinished{std::move(change)};
  if (next.lost && !trial.lost) return TrialLost{std::move(change)};
  return TrialChanged{std::move(change)};
}

TrialDrawn adopted_trial(const Study& study, const Job& job) {
  Trial trial{.name = job.name(), .origin = TrialOrigin::kObserved, .created_at = job.created_at};
  const std::vector<NamedValue>& env = job.object.spec->trainer_env;
  for (const Parameter& parameter : study.spec.space) {
    for (const std::string& spelling : {upper(parameter.name), parameter.name}) {
      if (const auto found = std::ranges::find(env, names::kParameterVariable + spelling, &NamedValue::name);
          found != env.end())
        trial.parameters[parameter.name] = replace_all(found->value, "$$", "$");
    }
  }
  return {std::move(trial)};
}

}  // namespace trainledger::reduce
