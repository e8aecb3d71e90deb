#include "services/projections/desired_view.h"

#include "services/codec/trees.h"
#include "services/json/mask.h"
#include "services/json/objects.h"
#include "services/model/mask.h"
#include "services/reduce/decide.h"
#include "services/render/comparable.h"

namespace trainledger::projections {
namespace {

// What JobSet's webhook fills in is no difference between two controllers either.
Json comparable_job_set(const Json& job_set) {
  return masked(render::comparable({{"metadata", pick(field(job_set, "metadata"), {"labels", "annotations"})},
                                    {"spec", with_job_set_defaults(job_set)["spec"]}}));
}

Json desired_objects(const reduce::Job& job) {
  Json objects = Json::array();
  if (!job.pin || job.pin->objects.empty()) return objects;
  for (const Manifest& object : job.pin->objects) objects.push_back(tree_of(object));
  objects.front() = tree_of(reduce::planned_job_set(job));
  objects.front()["spec"]["suspend"] = job.suspended();
  return objects;
}

}  // namespace

Json desired_view(const reduce::Job& job) {
  const Json desired = desired_objects(job), job_set = tree_of(job.job_set);
  Json observed = Json::array();
  Json found = Json::array();
  const auto compare = [&](const char* kind, const Json& ours, const Json& theirs, const std::string& path) {
    for (Json difference : differences(ours, theirs, path)) {
      difference["kind"] = kind;
      found.push_back(std::move(difference));
    }
  };
  if (!job.job_set.is_null() && !job.has_stand_in()) {
    observed.push_back(job_set);
    if (!desired.empty()) compare(names::kJobSet, comparable_job_set(desired.front()), comparable_job_set(job_set), "");
  }
  if (Json service = service_for(job_set); job.service.has_value() && !service.is_null()) {
    service["spec"] = codec::to_tree(*job.service);
    const Json& wanted = entry(desired, names::kService, "kind");
    if (!wanted.is_null()) compare(names::kService, field(wanted, "spec"), service["spec"], "spec");
    observed.push_back(std::move(service));
  }
  return masked({{"job", tree_of(job.object)},
                 {"desired", desired},
                 {"desiredStatus", codec::to_tree(reduce::desired_status(job))},
                 {"observed", std::move(observed)},
                 {"jobSetDeleted", job.job_set_gone},
                 {"differences", std::move(found)},
                 {"renderError", job.pin && !job.pin->error.message.empty() ? Json(job.pin->error.message) : Json()}});
}

}  // namespace trainledger::projections
