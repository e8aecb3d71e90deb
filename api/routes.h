#pragma once

#include "api/call.h"

// One function for each operation of openapi.yaml. rest_api.cc gives each its path and parameters.
namespace trainledger::api {

Response list_jobs(const Call& call);
Response get_job(const Call& call);
Response get_timeline(const Call& call);
Response get_desired(const Call& call);
Response get_curves(const Call& call);
Response list_nodes(const Call& call);
Response list_runtimes(const Call& call);

Response get_logs(const Call& call);
Response list_events(const Call& call);

Response apply(const Call& call);
Response suspend_job(const Call& call);
Response resume_job(const Call& call);
Response delete_job(const Call& call);
Response delete_resource(const Call& call);
Response report_progress(const Call& call);
Response validate_admission(const Call& call);
Response mutate_admission(const Call& call);

Response get_index(const Call& call);
Response get_health(const Call& call);
Response get_readiness(const Call& call);
Response get_metrics(const Call& call);
Response get_openapi(const Call& call);

}  // namespace trainledger::api
