#include <fmt/core.h>
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/render/legacy.h"
#include "services/render/validate.h"

namespace trainledger::cli {
namespace {

int render_objects(const ManifestFlags& flags) {
  auto documents = read_with_other_kinds(flags.files, flags.namespace_or_default());
  const auto runtimes = render::runtimes_with(render::builtin_runtimes(), documents);
  Json items = Json::array();
  render::check_each(documents, [&](const render::Document& document) {
    const std::string subject = kind_of(document.value) + " " + name_of(document.value);
    if (render::is_of_another_project(document.value)) return tell("note: " + subject + " is passed over");
    const Json job = job_in(document.value, documents);
    if (is_study_kind(kind_of(document.value))) items.push_back(job);
    if (!is_training_kind(kind_of(job))) return;
    const Json objects = render_in(document.value, job, runtimes);
    for (const auto& warning : is_legacy_kind(kind_of(job))
                                   ? render::legacy_warnings(job, {})
                                   : render::train_job_warnings(job, render::runtime_for(job, runtimes)))
      tell(fmt::format("warning: {}: {}", subject, warning));
    if (!is_run_elsewhere(job)) items.insert(items.end(), objects.begin(), objects.end());
  });
  print_value({{"apiVersion", "v1"}, {"kind", "List"}, {"items", std::move(items)}}, flags.output);
  return kDone;
}

}  // namespace

Command render_command() {
  return make_command("render", "Check manifests, and print the objects that their jobs want",
                      "-f runtime.yaml -f job.yaml", render_objects);
}

}  // namespace trainledger::cli
