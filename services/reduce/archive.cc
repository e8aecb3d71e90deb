// Letting go of the pods of old attempts, with nothing lost that the job's totals need.

#include "services/reduce/attempts.h"
#include "services/reduce/folds.h"
#include "services/reduce/legacy.h"
#include "services/reduce/summary.h"

namespace trainledger::reduce {
namespace {

void drop_oldest_summary(Job& job) {
  const AttemptSummary& dropped = job.archived_attempts.front();
  job.dropped_gpu_hours += dropped.gpu_hours;
  job.dropped_lost_hours += dropped.gpu_hours_lost;
  job.dropped_seconds.add(dropped.seconds);
  job.dropped_run_time += dropped.run_time();
  job.dropped_started_at = earliest(job.dropped_started_at, dropped.started_at);
  job.archived_attempts.erase(job.archived_attempts.begin());
}

// False if a pod of the oldest attempt lives, and can still be waited for.
bool end_oldest_attempt(const Fold& fold) {
  Job& job = fold.job;
  for (auto& [uid, record] : job.pods) {
    if (record.attempt != job.archived_count + 1 || !record.live()) continue;
    if (job.attempts.size() <= kMostAttemptsWithPods) return false;
    record.gone = true;
    record.ended_at = fold.event.time;
  }
  return true;
}

}  // namespace

void archive_old_attempts(const Fold& fold) {
  Job& job = fold.job;
  while (job.attempts.size() > kAttemptsWithPods && end_oldest_attempt(fold)) {
    const Attempt oldest = attempts_of(job).front();
    fold.history.archived_usage.push_back(usage_of(job, oldest));
    fold.history.archived_attempts.push_back(summary_of(job, oldest));
    job.archived_attempts.push_back(fold.history.archived_attempts.back());
    if (job.archived_attempts.size() > kArchivedAttempts) drop_oldest_summary(job);
    for (const PodRecord* record : oldest.pods)
      job.archived_until = std::max(job.archived_until, record->pod.created_at);

    const int64_t restarts = restarts_of(job);
    std::erase_if(job.pods, [&](const auto& item) { return item.second.attempt == oldest.number; });
    job.archived_restarts += restarts - restarts_of(job);
    std::erase_if(job.output_cursors,
                  [&](const auto& item) { return !job.pods.contains(item.first.substr(0, item.first.find('/'))); });
    std::erase_if(job.work.stints, [&](const Stint& stint) { return stint.attempt <= oldest.number; });
    job.last_archived = job.attempts.front();
    job.attempts.erase(job.attempts.begin());
    ++job.archived_count;
  }
}

}  // namespace trainledger::reduce
