#include "services/render/work_directory.h"

#include <fmt/core.h>

#include "services/render/merge.h"

namespace trainledger::render {
namespace {

constexpr const char* kWorkVolume = "trainledger-work";
constexpr const char* kWorkDirectory = "/trainledger/work";
constexpr const char* kUnpacker = "trainledger-code";

// It has the trainer's user and token, and asks for no more than the trainer does, so any policy that admits the one
// admits the other.
Json unpacker_for(const Json& trainer, const Json& pod, const std::string& digest, const std::string& image) {
  Json unpacker = pick(trainer, {"securityContext"});
  unpacker.update({{"name", kUnpacker}, {"image", image}, {"args", {"unpack", digest, kWorkDirectory}}});
  for (const char* name : {names::kProgressUrlVariable, names::kProgressCaVariable, names::kProgressTokenVariable})
    unpacker["env"].push_back(entry(field(trainer, "env"), name));
  for (const Json& mount : field(trainer, "volumeMounts")) {
    const std::string& name = text(field(mount, "name"));
    if (name == kWorkVolume || name.starts_with(names::kProgressVolume)) unpacker["volumeMounts"].push_back(mount);
  }
  for (const char* side : {"requests", "limits"}) {
    if (Json amounts = pick(field(trainer, "resources", side), {"cpu", "memory"}); !amounts.empty())
      unpacker["resources"][side] = std::move(amounts);
  }
  // A new directory on a claim belongs to root, and a trainer that names no user most likely is root.
  const bool names_no_user = !unpacker.contains("securityContext") && field(pod, "securityContext").empty();
  if (names_no_user && entry(field(pod, "volumes"), kWorkVolume).contains("persistentVolumeClaim"))
    unpacker["securityContext"]["runAsUser"] = 0;
  return unpacker;
}

}  // namespace

void add_work_directory(Draft& draft, const Options& options) {
  const std::string& digest = label_of(draft.job, names::kCodeLabel);
  const std::string claim = or_else(annotation_of(draft.job, names::kOutputClaimAnnotation),
                                    annotation_of(draft.runtime, names::kOutputClaimAnnotation));
  if (options.own_image.empty() || (digest.empty() && claim.empty())) return;
  Json* trainer = draft.trainer_container();
  if (trainer == nullptr)
    return draft.errors.push_back({"spec.runtimeRef", "the runtime has no trainer to give code or a claim to"});
  Json& pod = mutable_pod_template(*draft.job_with_role(names::kTrainerRole))["spec"];
  Json volume = {{"name", kWorkVolume}}, mount = {{"name", kWorkVolume}, {"mountPath", kWorkDirectory}};
  if (claim.empty()) {
    volume["emptyDir"] = Json::object();
  } else {
    volume["persistentVolumeClaim"]["claimName"] = claim;
    mount["subPath"] = fmt::format("{}-{}", name_of(draft.job), uid_of(draft.job).substr(0, 8));
  }
  upsert(pod["volumes"], std::move(volume));
  upsert((*trainer)["volumeMounts"], std::move(mount), "mountPath");
  if (entry(field(*trainer, "env"), names::kOutputVariable).is_null())
    set_env(*trainer, names::kOutputVariable, kWorkDirectory);
  if (digest.empty()) return;
  (*trainer)["workingDir"] = kWorkDirectory;
  upsert(pod["initContainers"], unpacker_for(*trainer, pod, digest, options.own_image));
}

std::string output_address(const Json& job_set) {
  const Json& pod = pod_spec(replicated_job_with_role(job_set, names::kTrainerRole));
  const Json& claim = field(entry(field(pod, "volumes"), kWorkVolume), "persistentVolumeClaim", "claimName");
  const Json& mounts = field(entry(field(pod, "containers"), names::kTrainerContainer), "volumeMounts");
  return claim.is_null() ? ""
                         : fmt::format("pvc://{}/{}", text(claim), text(field(entry(mounts, kWorkVolume), "subPath")));
}

}  // namespace trainledger::render
