#include "services/reduce/desired_view.h"

#include "services/model/mask.h"
#include "services/reduce/decide.h"
#include "services/render/comparable.h"

namespace trainledger::reduce {
namespace {

// What JobSet's webhook fills in is no difference between two controllers either.
Json comparable_job_set(const Json& job_set) {
  return masked(render::comparable({{"metadata", pick(field(job_set, "metadata"), {"labels", "annotations"})},
                                    {"spec", with_job_set_defaults(job_set)["spec"]}}));
}

}  // namespace

Json desired_view(const Job& job) {
  const Json desired = desired_objects(job);
  Json observed = Json::array();
  Json found = Json::array();
  const auto compare = [&](const char* kind, const Json& ours, const Json& theirs, const std::string& path) {
    for (Json difference : differences(ours, theirs, path)) {
      difference["kind"] = kind;
      found.push_back(std::move(difference));
    }
  };
  if (!job.job_set.is_null() && !job.has_stand_in()) {
    observed.push_back(job.job_set);
    if (!desired.empty())
      compare(names::kJobSet, comparable_job_set(desired.front()), comparable_job_set(job.job_set), "");
  }
  if (Json service = service_for(job.job_set); !job.service.is_null() && !service.is_null()) {
    service["spec"] = job.service;
    const Json& wanted = entry(desired, names::kService, "kind");
    if (!wanted.is_null()) compare(names::kService, field(wanted, "spec"), job.service, "spec");
    observed.push_back(std::move(service));
  }
  return masked({{"job", job.object},
                 {"desired", desired},
                 {"desiredStatus", desired_status(job)},
                 {"observed", std::move(observed)},
                 {"jobSetDeleted", job.job_set_gone},
                 {"differences", std::move(found)},
                 {"renderError", job.pin && !job.pin->error.message.empty() ? Json(job.pin->error.message) : Json()}});
}

}  // namespace trainledger::reduce
