#include "services/model/error.h"
#include "services/reduce/decide.h"
#include "services/render/render.h"
#include "services/render/validate.h"

namespace trainledger::reduce {

std::optional<Json> pin_for(const Job& job, const Settings& settings, const std::map<std::string, Json>& runtimes) {
  if (job.object.is_null() || !job.parked.empty() || (job.pin && job.outcome && job.managed() == settings.manage))
    return std::nullopt;
  Pin pin{.settings = settings, .patches = field(job.object, "spec", "runtimePatches")};

  const bool has_runtime = job.pin && !job.pin->runtime.is_null();
  const auto found = has_runtime ? runtimes.end() : runtimes.find(render::runtime_key(job.object));
  const bool has_new_input = !job.pin || found != runtimes.end() || job.pin->patches != pin.patches;
  if (!has_new_input && job.pin->settings == settings) return std::nullopt;
  if (!has_new_input && (job.has_job_set() || job.outcome)) {
    pin.error = job.pin->error;
    return Json(pin);
  }

  if (found != runtimes.end()) pin.runtime = found->second;
  try {
    const Json& runtime = has_runtime ? job.pin->runtime : render::runtime_for(job.object, runtimes);
    render::validate_train_job(job.object);
    // Another controller's JobSet is compared with one that has no progress reporting.
    pin.objects =
        render::render_job(job.object, runtime, {.progress_url = settings.manage ? settings.progress_url : ""});
  } catch (const Error& error) {
    pin.error = {has_runtime || !pin.runtime.is_null() ? "Invalid" : "TrainingRuntimeNotSupported", error.what(),
                 job.time};
  }
  return Json(pin);
}

}  // namespace trainledger::reduce
