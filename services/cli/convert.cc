#include <fmt/core.h>
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"
#include "services/render/legacy.h"

namespace trainledger::cli {
namespace {

int convert(const ManifestFlags& flags) {
  auto documents = read_with_other_kinds(flags.files, flags.namespace_or_default());
  Json items = Json::array();
  bool found = false;
  render::check_each(documents, [&](const render::Document& document) {
    const Json& job = document.value;
    if (!is_legacy_kind(kind_of(job))) return items.push_back(job);
    found = true;
    const render::Conversion conversion = render::convert_legacy_job(job);
    items.insert(items.end(), conversion.objects.begin(), conversion.objects.end());
    for (const auto& note : conversion.notes) tell(fmt::format("note: {} {}: {}", kind_of(job), name_of(job), note));
  });
  if (!found)
    throw Error(Code::kBadRequest, "the files hold none of these: " + join(kinds_where(is_legacy_kind), ", "));
  print_value({{"apiVersion", "v1"}, {"kind", "List"}, {"items", std::move(items)}}, flags.output);
  return kDone;
}

}  // namespace

Command convert_command() {
  return make_command("convert", "Print PyTorchJobs, TFJobs and their like as TrainJobs, and what does not carry over",
                      "-f pytorchjob.yaml > trainjob.yaml", convert);
}

}  // namespace trainledger::cli
