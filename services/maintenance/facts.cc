#include "services/maintenance/facts.h"

#include <fmt/core.h>

#include <cmath>

#include "services/engine/history.h"
#include "services/json/reading.h"

namespace trainledger::maintenance {

void Facts::add(const Event& event) {
  if (const auto* update = body_as<ObjectUpdate>(event.body); update != nullptr && update->kind == names::kJobSet)
    job_set_restarts_ = state_as<JobSet>(update->state).status->restarts;
  const Pod* pod = pod_in(event);
  if (pod == nullptr) return;
  for (const Container& container : pod->containers) {
    if (container.init) continue;
    first_start_ = earliest(first_start_, container.running_since);
    container_restarts_ = std::max(container_restarts_, container.restarts);
  }
}

std::vector<std::string> Facts::contradictions(const storage::JobRow& row, const JobSummary& job,
                                               const std::vector<storage::UsageRow>& usage) const {
  if (job.reason == reasons::kParked) return {};

  double hours = 0;
  bool holds = job.gpus_held != 0;
  for (const storage::UsageRow& attempt : usage) {
    const Json record = try_parse_json(attempt.record).value_or(nullptr);
    for (const Json& span : field(record, "spans")) {
      const Millis to = integer(span.at(1));
      holds = holds || to == 0;
      const Millis held = std::max<Millis>((to == 0 ? row.changed_at : to) - integer(span.at(0)), 0);
      hours += static_cast<double>(integer(span.at(3))) * static_cast<double>(held) / kHour;
    }
  }

  std::vector<std::string> found;
  if (holds && !row.live) found.emplace_back("it is at rest, but still holds resources");
  // A pod whose node's clock is ahead may have spans that end after the job's last event.
  const double said = job.gpu_hours;
  if (!holds && std::abs(hours - said) > 1e-5 * (1 + said))
    found.push_back(fmt::format("its usage comes to {} GPU-hours, and its attempts to {}", hours, said));
  if (job.restarts < std::max(job_set_restarts_, is_legacy_kind(row.kind) ? container_restarts_ : 0))
    found.emplace_back("it counts fewer restarts than its events show");
  if (first_start_ != 0 && (job.started_at == 0 || job.started_at > first_start_))
    found.emplace_back("it is said to have started after its first pod did");
  return found;
}

}  // namespace trainledger::maintenance
