// What a job reports and prints.

#include <fmt/core.h>

#include "services/codec/objects.h"
#include "services/model/error.h"
#include "services/reduce/attempts.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/folds.h"

namespace trainledger::reduce {
namespace {

constexpr const char* kReportSource = "report";

// When the last of its pods did; 0 if none is known to have.
Millis start_of_attempt(const Job& job, int64_t attempt) {
  Millis started_at = 0;
  for (const auto& [uid, record] : job.pods) {
    if (record.attempt == attempt) started_at = std::max(started_at, record.started_at);
  }
  return started_at;
}

std::optional<int64_t> present_step(const Job& job, int64_t attempt) {
  return job.progress.attempt == attempt ? job.progress.counters.step : std::nullopt;
}

void fold_beat(const Fold& fold, const Sample& sample, const Progress::Origin& origin) {
  Job& job = fold.job;
  if (origin.attempt < job.progress.attempt) return;
  const bool is_first = origin.attempt != job.rhythm.attempt;
  const Millis started_at = is_first ? start_of_attempt(job, origin.attempt) : 0;
  // A report does not say which pod it is from, and one that is being replaced may still send some.
  if (is_first && started_at == 0 && origin.reported && origin.attempt > 1) return;

  const auto step = present_step(job, origin.attempt);
  const bool was_slow = job.rhythm.pace.is_slow;
  job.rhythm.add({fold.event.time, origin.attempt, step, started_at, job.unobserved_until});
  if (job.rhythm.pace.is_slow && !was_slow) fold.warn(0, reasons::kSlow, describe_pace(job));
  if (was_slow && !job.rhythm.pace.is_slow && !is_first) fold.tell(0, "PaceRegained", "it is back to its usual pace");
  if (!step || origin.attempt <= job.archived_count) return;

  const Stint* stint = job.work.stint_of(origin.attempt);
  const bool had_stepped = stint != nullptr && stint->first_step;
  const auto epoch = finite_number(value_in(sample.metrics, "epoch"));
  if (job.work.add_step(origin.attempt, *step, epoch, std::min(sample.time, fold.event.time)))
    fold.history.usage_changed = true;
  if (const auto from = job.work.stint_of(origin.attempt)->resumed_from; from && !had_stepped)
    fold.tell(0, "Continued",
              *from == 0 ? fmt::format("attempt {} began from the start", origin.attempt)
                         : fmt::format("attempt {} went on from step {}", origin.attempt, *from));
  prove_charges(job, fold.event.time);
}

void fold_checkpoint(const Fold& fold, const Sample& sample, int64_t attempt) {
  Job& job = fold.job;
  if (attempt <= job.archived_count) return;
  const auto step = step_of_checkpoint(sample, present_step(job, attempt));
  job.rhythm.is_saving = true;
  if (job.work.add_checkpoint({sample.checkpoint, step, attempt, std::min(sample.time, fold.event.time)},
                              !sample.is_saving))
    fold.history.usage_changed = true;
}

void fold_sample(const Fold& fold, const std::string& source, Progress::Origin origin, Sample sample,
                 bool overtaken = false) {
  Job& job = fold.job;
  for (auto& [name, value] : sample.settings) {
    StringMap& settings = job.progress.latest.settings;
    if (settings.size() < kMaxSettings || settings.contains(name)) settings[name] = std::move(value);
  }
  if (!sample.settings.empty() && !sample.has_progress()) return;
  end_stall(fold, fold.event.time);
  if (sample.time == 0) sample.time = fold.event.time;
  job.progress.heard_at = fold.event.time;
  if (!sample.checkpoint.empty() && !sample.has_progress()) return fold_checkpoint(fold, sample, origin.attempt);
  origin.objective = job.objective();
  const bool may_diverge =
      std::ranges::any_of(sample.metrics, [](const auto& metric) { return !non_finite_word(metric.second).empty(); });
  const bool was_sound = may_diverge && job.progress.diverged(job.objective()).empty();
  if (!overtaken) {
    job.progress.add(sample, origin);
    fold_beat(fold, sample, origin);
  }
  if (!sample.checkpoint.empty() && !overtaken) fold_checkpoint(fold, sample, origin.attempt);
  if (const std::string divergence = was_sound ? describe_divergence(job) : ""; !divergence.empty())
    fold.warn(0, "Diverged", divergence);
  if (sample.percentage && !overtaken) sample.percentage = job.progress.latest.percentage;
  fold.history.points.push_back({source, origin.attempt, std::move(sample)});
}

// A report may be posted again, or printed, when its answer was lost.
void fold_reported(const Fold& fold, Sample sample, int64_t attempt, bool counts_for_trial) {
  Job& job = fold.job;
  const auto id = parse_report_id(sample.report_id);
  if (id && job.seen_reports.has(*id)) return;
  const bool overtaken = id && job.seen_reports.is_overtaken(*id);
  if (id) job.seen_reports.add(*id);
  if (counts_for_trial && (sample.checkpoint.empty() || sample.has_progress()))
    job.reported.add(*job.rule, sample, overtaken);
  fold_sample(fold, kReportSource, {id ? id->sender : kReportSource, attempt, /*reported=*/true}, std::move(sample),
              overtaken);
}

// An objective in a form that the study's filter does not find counts only while the filter has found none.
void measure(Job& job, Sample sample) {
  sample.metrics.merge(sample.settings);
  if (sample.inferred || job.inferred.reports > 0) job.inferred.add(*job.rule, sample);
  if (sample.inferred) sample.metrics.erase(job.rule->objective);
  job.printed.add(*job.rule, sample);
}

// A launcher may mark a line with the rank within its pod.
int64_t rank_of(const Sample& sample, const PodRecord& record) {
  const int64_t marked = sample.rank.value_or(0);
  return marked < record.first_rank() ? record.first_rank() + marked : marked;
}

}  // namespace

void end_stall(const Fold& fold, Millis time) {
  std::vector<Interval>& stalls = fold.job.stalls;
  if (stalls.empty() || stalls.back().to != 0) return;
  stalls.back().to = std::max(time, stalls.back().from);
  fold.history.usage_changed = true;
}

void note_rank(const Job& job, PodRecord& record, int64_t rank) {
  if (rank >= record.processes && record.pod.index == 0 && trainer_ranks(job) == 1) record.processes = rank + 1;
}

void fold_output_samples(const Fold& fold, const SamplesRecorded& recorded) {
  Job& job = fold.job;
  const auto found = job.pods.find(recorded.pod);
  if (found == job.pods.end()) return;
  PodRecord& record = found->second;
  const Pod& pod = record.pod;
  const bool primary = is_primary(job, pod, recorded.container);
  const bool is_collected = recorded.container == names::kCollectorContainer;
  for (Sample sample : recorded.samples) {
    if (!sample.report_id.empty()) {
      fold_reported(fold, std::move(sample), record.attempt, job.rule.has_value());
      continue;
    }
    note_rank(job, record, sample.rank.value_or(0));
    if (primary && sample.checkpoint.empty() && !recorded.tensorboard) measure(job, sample);
    if (recorded.tensorboard && job.rule && is_primary(job, pod, job.rule->container) &&
        (is_collected || job.rule->container != names::kCollectorContainer))
      job.scalars.add(*job.rule, sample);
    // A replica of a v1 job is told apart by its Job, so only its processes are counted here.
    const int64_t rank = record.processes > 1 ? rank_of(sample, record) : job.index_in_job(pod);
    const std::string source = fmt::format("{}-{}-{}{}", pod.replicated_job, pod.job_index, rank,
                                           is_collected           ? "/collector"
                                           : recorded.tensorboard ? "/tensorboard"
                                                                  : "");
    fold_sample(fold, source, {source, record.attempt}, std::move(sample));
  }
  if (recorded.end) record.output_read = true;
  if (!recorded.error.empty()) fold.warn(0, "OutputNotRead", recorded.error, pod.name);
  job.output_cursors[pod.uid + "/" + recorded.container] = recorded.cursor;
}

void fold_report(const Fold& fold, const ProgressReported& report) {
  try {
    Sample sample = codec::sample_from_report(report.trainer_status);
    sample.report_id = report.report_id;
    sample.checkpoint = report.checkpoint;
    fold_reported(fold, std::move(sample), std::max<int64_t>(fold.job.attempt_count(), 1), fold.job.rule.has_value());
  } catch (const Error& error) {
    fold.warn(0, "BadProgressReport", error.what());
  }
}

}  // namespace trainledger::reduce
