#include "services/render/job_objects.h"

#include <fmt/core.h>
#include "services/codec/objects.h"
#include "services/render/legacy.h"
#include "services/render/validate.h"

namespace trainledger::render {
namespace {

std::vector<Manifest> manifests_in(const Json& objects) {
  std::vector<Manifest> manifests;
  for (const Json& object : objects) manifests.push_back(codec::object_in<Manifest>(dump(object)));
  return manifests;
}

// JobSet lets only these change, and only around a suspension.
void patch_placement(const Json& desired, const Json& observed, Json& patch) {
  const Json& jobs = replicated_jobs(observed);
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Json& wanted = field(job_spec(entry(replicated_jobs(desired), text(field(jobs[i], "name")))), "template");
    const Json& present = field(job_spec(jobs[i]), "template");
    if (wanted.is_null()) continue;
    const std::string path = fmt::format("/spec/replicatedJobs/{}/template/spec/template", i);
    if (const Json metadata = pick(field(wanted, "metadata"), {"labels", "annotations"});
        !differences(metadata, pick(field(present, "metadata"), {"labels", "annotations"})).empty()) {
      patch.push_back({{"op", "add"}, {"path", path + "/metadata"}, {"value", metadata}});
    }
    for (const char* key : {"nodeSelector", "tolerations", "schedulingGates"}) {
      const Json& value = field(wanted, "spec", key);
      if (differences(value, field(present, "spec", key)).empty()) continue;
      patch.push_back({{"op", value.is_null() ? "remove" : "add"}, {"path", path + "/spec/" + key}});
      if (!value.is_null()) patch.back()["value"] = value;
    }
  }
}

bool lacks_placement_of(const Json& earlier, const Json& later) {
  const auto has_lost = [](const Json& before, const Json& after) {
    for (const auto& item : before.items()) {
      if (before.is_object() ? !after.contains(item.key())
                             : std::none_of(after.begin(), after.end(),
                                            [&](const Json& kept) { return differences(item.value(), kept).empty(); }))
        return true;
    }
    return false;
  };
  for (const Json& replicated : replicated_jobs(earlier)) {
    const Json& before = field(job_spec(replicated), "template");
    const Json& after = field(job_spec(entry(replicated_jobs(later), text(field(replicated, "name")))), "template");
    for (const auto& [part, key] : {std::pair("spec", "nodeSelector"),
                                    {"spec", "tolerations"},
                                    {"spec", "schedulingGates"},
                                    {"metadata", "labels"},
                                    {"metadata", "annotations"}}) {
      if (!after.is_null() && has_lost(field(before, part, key), field(after, part, key))) return true;
    }
  }
  return false;
}

}  // namespace

void check_job(const JobObject& job) { admitted(tree_of(job)); }

std::vector<Manifest> objects_of_train_job(const JobObject& job, const Manifest& runtime, const Settings& settings,
                                           int64_t resizes) {
  return manifests_in(render_checked(tree_of(job), tree_of(runtime),
                                     {.progress_url = settings.progress_url,
                                      .progress_ca = settings.progress_ca,
                                      .own_image = settings.own_image,
                                      .resizes = resizes}));
}

std::vector<Manifest> objects_of_legacy_job(const JobObject& job, const Settings& settings, int64_t resizes) {
  return manifests_in(render_legacy_job(
      admitted(tree_of(job)), {settings.progress_url, settings.progress_ca, settings.gang_scheduler, "", resizes}));
}

JsonText placement_of(const JobObject& job) { return text_of(legacy::placement_of(tree_of(job))); }

JobSet stand_in_for(const JobObject& job) {
  const Json tree = tree_of(job);
  return codec::object_in<JobSet>(
      dump(job.kind() == names::kBatchJob ? as_job_set(tree) : legacy::stand_in_job_set(tree)));
}

JsonText with_suspend(const Manifest& job_set, bool suspend) {
  Json tree = tree_of(job_set);
  tree["spec"]["suspend"] = suspend;
  return text_of(tree);
}

Manifest service_owned_by(const JobSet& job_set) {
  const Json owner = tree_of(job_set);
  Json service = service_for(owner);
  service["metadata"]["ownerReferences"] = Json::array({owner_reference(owner)});
  return codec::object_in<Manifest>(dump(service));
}

bool has_lost_placement(const JobSet& earlier, const JobSet& later) {
  return !earlier.spec.is_null() && earlier.spec != later.spec && lacks_placement_of(tree_of(earlier), tree_of(later));
}

JsonText job_set_patch(const JobSet& desired, bool suspend, const JobSet& observed) {
  Json patch = Json::array();
  if (suspend != observed.suspended()) patch.push_back({{"op", "add"}, {"path", "/spec/suspend"}, {"value", suspend}});
  if ((suspend || observed.suspended()) && desired.spec != observed.spec)
    patch_placement(tree_of(desired), tree_of(observed), patch);
  return patch.empty() ? JsonText() : text_of(patch);
}

JsonText numbering_patch(const Pod& pod) {
  const auto set = [](const char* label, const std::string& value) {
    return Json{{"op", "add"}, {"path", "/metadata/labels/" + replace_all(label, "/", "~1")}, {"value", value}};
  };
  Json patch = Json::array({set(names::kReplicaIndexLabel, std::to_string(pod.job_index))});
  if (pod.index == 0) patch.push_back(set(names::kJobRoleLabel, "master"));
  return text_of(patch);
}

JsonText size_patch(const JobObject& job, int64_t nodes) {
  if (field(tree_of(job), "spec", "trainer").is_null())
    return text_of(Json::array({Json{{"op", "add"}, {"path", "/spec/trainer"}, {"value", {{"numNodes", nodes}}}}}));
  return text_of(Json::array({Json{{"op", "add"}, {"path", size_path(job.kind()).to_string()}, {"value", nodes}}}));
}

JsonText run_policy_patch() {
  return text_of(Json::array({Json{{"op", "test"}, {"path", "/spec/runPolicy"}, {"value", nullptr}},
                              Json{{"op", "add"}, {"path", "/spec/runPolicy"}, {"value", Json::object()}}}));
}

}  // namespace trainledger::render
