#include "services/model/error.h"
#include "services/reduce/decide.h"
#include "services/render/legacy.h"
#include "services/render/validate.h"

namespace trainledger::reduce {
namespace {

// The settings as they bear on one job.
Settings settings_for(const Job& job, const Settings& all) {
  if (!all.covers(job.ns())) return {};
  if (!all.manages(kind_of(job.object)) || job.concluded()) return {.stall_after = all.stall_after};
  Settings own = all;
  own.manage = true;
  if (!job.is_legacy()) own.gang_scheduler.clear();
  own.namespaces.clear();
  own.other_kinds.clear();
  return own;
}

std::optional<JobPinned> pin_legacy_job(const Job& job, Pin pin) {
  pin.patches = legacy::placement_of(job.object);
  const bool moved = !job.pin || job.pin->patches != pin.patches;
  if (!moved && job.pin->settings == pin.settings) return std::nullopt;
  // A JobSet keeps what it was made with, apart from its placement.
  const bool made = job.pin && job.has_job_set() && !job.has_stand_in();
  if (!moved && (made || job.outcome)) {
    pin.error = job.pin->error;
    return JobPinned{std::move(pin)};
  }
  try {
    pin.objects =
        render::render_legacy_job(render::admitted(job.object),
                                  {pin.settings.progress_url, pin.settings.progress_ca, pin.settings.gang_scheduler});
  } catch (const Error& error) {
    pin.error = {"Invalid", error.what(), job.time};
  }
  return JobPinned{std::move(pin)};
}

}  // namespace

std::optional<JobPinned> pin_for(const Job& job, const Settings& settings,
                                 const std::map<std::string, Json>& runtimes) {
  if (job.object.is_null() || !job.parked.empty() || (job.pin && job.concluded())) return std::nullopt;
  Pin pin{.settings = settings_for(job, settings), .patches = field(job.object, "spec", "runtimePatches")};

  if (job.is_legacy()) return pin_legacy_job(job, std::move(pin));
  if (job.is_batch_job()) return job.pin == pin ? std::nullopt : std::optional(JobPinned{std::move(pin)});

  const bool has_runtime = job.pin && !job.pin->runtime.is_null();
  const auto found = has_runtime ? runtimes.end() : runtimes.find(render::runtime_key(job.object));
  const bool has_new_input = !job.pin || found != runtimes.end() || job.pin->patches != pin.patches;
  if (!has_new_input && job.pin->settings == pin.settings) return std::nullopt;
  if (!has_new_input && (job.has_job_set() || job.outcome)) {
    pin.error = job.pin->error;
    return JobPinned{std::move(pin)};
  }

  if (found != runtimes.end()) pin.runtime = found->second;
  try {
    // The job's own faults come first, as in admission.
    if (!has_runtime && pin.runtime.is_null()) render::admitted(job.object);
    const Json& runtime = has_runtime ? job.pin->runtime : render::runtime_for(job.object, runtimes);
    // A JobSet keeps the progress reporting that it was made with, which for another controller's is taken to be none.
    const Json& containers = field(pod_spec(replicated_job_with_role(job.job_set, names::kTrainerRole)), "containers");
    const Json& env = field(entry(containers, names::kTrainerContainer), "env");
    const bool reports = !job.has_job_set() || !entry(env, names::kProgressTokenVariable).is_null();
    pin.objects = render::render_checked(
        job.object, runtime,
        reports ? render::Options{pin.settings.progress_url, pin.settings.progress_ca} : render::Options{});
  } catch (const Error& error) {
    pin.error = {has_runtime || !pin.runtime.is_null() ? "Invalid" : "TrainingRuntimeNotSupported", error.what(),
                 job.time};
  }
  return JobPinned{std::move(pin)};
}

}  // namespace trainledger::reduce
