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
Response quarantine_node(const Call& call);
Response lift_quarantine(const Call& call);
Response list_runtimes(const Call& call);

Response list_studies(const Call& call);
Response get_study(const Call& call);
Response get_study_timeline(const Call& call);
Response get_study_desired(const Call& call);
Response get_importance(const Call& call);
Response get_trial_curves(const Call& call);
Response list_trials(const Call& call);
Response get_trial(const Call& call);
storage::TrialRow find_trial(const Call& call, const storage::StudyRow& study, const std::string& name);

Response get_usage(const Call& call);
Response get_logs(const Call& call);
Response list_events(const Call& call);

Response get_setup(const Call& call);
Response get_manifest(const Call& call);
Response get_study_manifest(const Call& call);
Response list_artifacts(const Call& call);
Response get_artifact(const Call& call);

Response find_missing_code(const Call& call);
Response store_code(const Call& call);
Response get_own_code(const Call& call);
Response get_code_diff(const Call& call);

Response apply(const Call& call);
Response rerun_job(const Call& call);
Response extend_study(const Call& call);
Response stop_job(const Call& call);
Response note_job(const Call& call);
Response scale_job(const Call& call);
Response suspend_job(const Call& call);
Response resume_job(const Call& call);
Response delete_job(const Call& call);
Response erase_output(const Call& call);
Response delete_study(const Call& call);
Response stop_trial(const Call& call);
Response delete_resource(const Call& call);
Response report_progress(const Call& call);
Response validate_admission(const Call& call);
Response mutate_admission(const Call& call);

Response get_index(const Call& call);
Response get_page_file(const Call& call);
Response get_session(const Call& call);
Response get_health(const Call& call);
Response get_readiness(const Call& call);
Response get_metrics(const Call& call);
Response get_openapi(const Call& call);

}  // namespace trainledger::api
