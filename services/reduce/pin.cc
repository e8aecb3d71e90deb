#include "services/model/error.h"
#include "services/reduce/decide.h"
#include "services/render/job_objects.h"

namespace trainledger::reduce {
namespace {

// The settings as they bear on one job.
Settings settings_for(const Job& job, const Settings& all) {
  if (!all.covers(job.ns())) return {};
  if (!all.manages(job.object.kind()) || job.concluded()) {
    Settings watching{.stall_after = all.stall_after, .learns_rhythm = all.learns_rhythm, .recovery = all.recovery};
    // A batch Job recovers through its Experiment.
    if (job.is_batch_job() && all.manages(names::kExperiment)) watching.other_kinds = {names::kExperiment};
    return watching;
  }
  Settings own = all;
  own.manage = true;
  if (!job.is_legacy()) own.gang_scheduler.clear();
  own.namespaces.clear();
  own.other_kinds.clear();
  return own;
}

// A JobSet keeps the progress reporting that it was made with, which for another controller's is taken to be none.
bool may_report_progress(const Job& job) {
  return !job.has_job_set() ||
         std::ranges::any_of(job.job_set.trainer().containers, [](const ContainerSpec& container) {
           return container.name == names::kTrainerContainer &&
                  std::ranges::count(container.env, names::kProgressTokenVariable, &NamedValue::name) > 0;
         });
}

std::optional<JobPinned> pin_legacy_job(const Job& job, Pin pin) {
  pin.patches = render::placement_of(job.object);
  const bool moved = !job.pin || job.pin->patches != pin.patches || job.pin->resizes != pin.resizes;
  if (!moved && job.pin->settings == pin.settings) return std::nullopt;
  // A JobSet keeps what it was made with, apart from its placement.
  const bool made = job.pin && job.has_job_set() && !job.has_stand_in();
  if (!moved && (made || job.outcome)) {
    pin.error = job.pin->error;
    return JobPinned{std::move(pin)};
  }
  try {
    pin.objects = render::objects_of_legacy_job(job.object, pin.settings, pin.resizes);
  } catch (const Error& error) {
    pin.error = {"Invalid", error.what(), job.time};
  }
  return JobPinned{std::move(pin)};
}

}  // namespace

std::optional<JobPinned> pin_for(const Job& job, const Settings& settings, const RuntimeFinder& find_runtime) {
  if (job.object.is_null() || !job.parked.empty() || (job.pin && job.concluded())) return std::nullopt;
  Pin pin{.settings = settings_for(job, settings), .patches = job.object.spec->runtime_patches, .resizes = job.resizes};

  if (job.is_legacy()) return pin_legacy_job(job, std::move(pin));
  if (job.is_batch_job()) return job.pin == pin ? std::nullopt : std::optional(JobPinned{std::move(pin)});

  const bool has_runtime = job.pin && !job.pin->runtime.is_null();
  std::optional<Error> missing;
  try {
    if (!has_runtime) pin.runtime = find_runtime(job.object);
  } catch (const Error& error) {
    missing = error;
  }
  const bool has_new_input =
      !job.pin || !pin.runtime.is_null() || job.pin->patches != pin.patches || job.pin->resizes != pin.resizes;
  if (!has_new_input && job.pin->settings == pin.settings) return std::nullopt;
  if (!has_new_input && (job.has_job_set() || job.outcome)) {
    pin.error = job.pin->error;
    return JobPinned{std::move(pin)};
  }

  try {
    if (missing) {
      render::check_job(job.object);  // The job's own faults come first, as in admission.
      throw Error(*missing);
    }
    pin.objects = render::objects_of_train_job(job.object, has_runtime ? job.pin->runtime : pin.runtime,
                                               may_report_progress(job) ? pin.settings : Settings{}, pin.resizes);
  } catch (const Error& error) {
    pin.error = {has_runtime || !pin.runtime.is_null() ? "Invalid" : "TrainingRuntimeNotSupported", error.what(),
                 job.time};
  }
  return JobPinned{std::move(pin)};
}

}  // namespace trainledger::reduce
