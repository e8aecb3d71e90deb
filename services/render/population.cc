#include "services/render/population.h"

#include <fmt/core.h>

#include "services/json/objects.h"
#include "services/render/collectors.h"
#include "services/render/merge.h"

namespace trainledger::render {
namespace {

constexpr const char* kVolume = "trainledger-checkpoints";
constexpr const char* kPopulation = "/trainledger/population";

// The mark lets a trial that runs again keep its own progress. Its arguments are the two directories, then the command.
constexpr const char* kInherit =
    R"(if [ ! -e "$2.inherited" ]; then { [ ! -d "$1" ] || cp -R "$1/." "$2"; } && : >"$2.inherited" || exit; fi; shift 2; exec "$@")";

}  // namespace

void hand_on_checkpoints(const Json& study, const StudySpec& spec, const Trial& trial, Json& job, Json& pod,
                         Json& container, Json& program) {
  if (field(program, "command").empty())
    throw Error(FieldErrors{
        {"", "with pbt, the container that trains needs a command, before which its checkpoints are copied"}});
  const std::string claim = name_of(study) + "-pbt";
  job["metadata"]["annotations"][names::kCheckpointClaimAnnotation] = claim;
  upsert(pod["spec"]["volumes"], {{"name", kVolume}, {"persistentVolumeClaim", {{"claimName", claim}}}});
  const std::string directory = without_last_slash(spec.sampler.settings.at(kCheckpointsSetting));
  upsert(container["volumeMounts"], {{"name", kVolume}, {"mountPath", directory}, {"subPath", trial.name}},
         "mountPath");
  if (trial.parent.empty()) return;
  upsert(container["volumeMounts"], {{"name", kVolume}, {"mountPath", kPopulation}}, "mountPath");
  Json command = {"sh",
                  "-c",
                  kInherit,
                  "inherit",
                  fmt::format("{}/{}", kPopulation, trial.parent),
                  fmt::format("{}/{}", kPopulation, trial.name)};
  for (const Json& word : program["command"]) command.push_back(word);
  program["command"] = std::move(command);
}

Json checkpoint_claim(const Json& study, const Json& job) {
  const std::string name = name_of(study) + "-pbt";
  if (annotation_of(job, names::kCheckpointClaimAnnotation) != name) return nullptr;
  return {{"apiVersion", "v1"},
          {"kind", names::kClaim},
          {"metadata",
           {{"name", name},
            {"namespace", namespace_of(study)},
            {"ownerReferences", Json::array({owner_reference(study)})}}},
          {"spec", {{"accessModes", {"ReadWriteOnce"}}, {"resources", {{"requests", {{"storage", "10Gi"}}}}}}}};
}

}  // namespace trainledger::render
