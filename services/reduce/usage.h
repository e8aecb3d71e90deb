#pragma once

#include "services/reduce/attempts.h"
#include "services/reduce/job.h"

// What a job's pods held, and when. docs/usage.md defines the classes.
namespace trainledger::reduce {

enum class UseClass { kStartup, kProductive, kStalled, kLost, kUnobserved };
inline constexpr std::array kUseClasses = {"startup", "productive", "stalled", "lost", "unobserved"};

struct UseSpan {
  Interval time;
  UseClass use = UseClass::kProductive;
  std::string gpu_type;
  int64_t gpus = 0;
  int64_t cpu_millis = 0;
  int64_t memory_bytes = 0;
};

struct AttemptUsage {
  int64_t attempt = 0;
  std::vector<UseSpan> spans;
};

// By the JobSet's present template, which a queue changes at each admission.
std::string gpu_type_of(const Job& job, const Pod& pod);

// Sets its `seconds` and `gpu_hours_lost`, for which time that we did not observe counts as the time around it.
void add_time_spent(const Job& job, const Attempt& attempt, AttemptSummary& summary);

AttemptUsage usage_of(const Job& job, const Attempt& attempt);

// Of the attempts whose pods the job still has, oldest first.
std::vector<AttemptUsage> usage_of(const Job& job);

}  // namespace trainledger::reduce
