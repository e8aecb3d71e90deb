#include "services/local/admission.h"

#include <fmt/core.h>

#include "services/local/warnings.h"
#include "services/render/legacy.h"

namespace trainledger::local {
namespace {

void check_size(const Json& job_set, const char* path) {
  int64_t pods = 0;
  for (const Json& replicated : replicated_jobs(job_set))
    pods += std::max(pod_count(replicated), replicas_of(replicated));
  if (pods > kMaxLocalPods)
    throw Error(
        FieldErrors{{path, fmt::format("the job has {} pods; at most {} run on one machine", pods, kMaxLocalPods)}});
}

}  // namespace

std::vector<std::string> check_train_job(const Json& job, const Json& runtime) {
  if (!field(runtime, "spec", "mlPolicy", "flux").is_null()) {
    throw Error(FieldErrors{
        {"spec.runtimeRef", "a Flux runtime needs a cluster: its brokers come from an image, and go by host names"}});
  }
  const Json job_set = render::render_job(job, runtime).front();
  check_size(job_set, "spec.trainer.numNodes");
  std::vector<std::string> warnings = unhonoured(job_set);
  std::ranges::move(render::train_job_warnings(job, runtime), std::back_inserter(warnings));
  if (!field(runtime, "spec", "podGroupPolicy").empty())
    warnings.insert(warnings.begin(),
                    "podGroupPolicy has no effect on this machine, where a job's pods always start together");
  return warnings;
}

std::vector<std::string> check_legacy_job(const Json& job) {
  const Json job_set = render::render_legacy_job(job).front();
  check_size(job_set, fmt::format("spec.{}.Worker.replicas", legacy::framework_of(job).replica_map).c_str());
  std::vector<std::string> warnings = render::legacy_warnings(job, {});
  std::ranges::move(unhonoured(job_set), std::back_inserter(warnings));
  return warnings;
}

std::vector<std::string> check_trial_job(const Json& job, const render::Runtimes& runtimes) {
  if (is_legacy_kind(kind_of(job))) return check_legacy_job(job);
  if (kind_of(job) == names::kTrainJob) return check_train_job(job, render::runtime_for(job, runtimes));
  const int64_t parallelism = integer(field(job, "spec", "parallelism"), 1);
  if (integer(field(job, "spec", "completions"), parallelism) != parallelism)
    throw Error(
        FieldErrors{{"spec.completions", "must equal parallelism on this machine, where a job's pods start together"}});
  const Json job_set = as_job_set(job);
  check_size(job_set, "spec.parallelism");
  return unhonoured(job_set);
}

}  // namespace trainledger::local
