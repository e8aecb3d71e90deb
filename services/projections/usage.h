#pragma once

#include "services/reduce/usage.h"
#include "storage/store.h"

// The usage ledger: its rows, and sums of them.
namespace trainledger::projections {

void add_usage_rows(const reduce::Job& job, const std::vector<reduce::AttemptUsage>& attempts, storage::Commit& commit);

// Beside these, "label:KEY".
inline constexpr std::array kUsageFields = {"namespace", "submitter", "queue", "gpuType",
                                            "kind",      "runtime",   "study", "job"};

struct UsageRequest {
  storage::UsageQuery window;
  Millis now = 0;  // Where a pod that still lives is cut off.
  std::vector<std::string> by;
  StringMap where;
  Selector selector;
  size_t sorted_by = 0;  // A resource, as in UsageSum.
};

// In whole GPU-, millicore- and byte-milliseconds, so that sums are exact.
__extension__ using Amount = __int128;

struct UsageSum {
  int64_t jobs = 0;
  std::array<std::array<Amount, reduce::kUseClasses.size()>, 3> amounts{};  // GPUs, CPUs, memory.

  Amount total(size_t resource) const;
};

struct UsageReport {
  std::vector<std::pair<StringMap, UsageSum>> rows;  // The largest first; in a tie by GPU time, then by CPU time.
  UsageSum total;
};

UsageReport sum_usage(const storage::Store& store, const UsageRequest& request);

}  // namespace trainledger::projections
