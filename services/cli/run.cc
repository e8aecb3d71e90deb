#include <fmt/core.h>

#include <algorithm>

#include "services/cli/describe.h"
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/progress.h"
#include "services/cli/study_text.h"
#include "services/render/render.h"
#include "services/server/service.h"
#include "services/system/crypto.h"
#include "storage/open.h"

namespace trainledger::cli {
namespace {

struct RunFlags : NamespaceFlag {
  std::vector<std::string> files;
  server::Options options;

  void add_to(CLI::App& app) {
    add_files(app, files)->required();
    app.add_option("--store", options.storage.store,
                   "A SQLite file or a postgresql:// URL; default: a new one under $XDG_STATE_HOME/trainledger/runs");
    add_namespace(app);
    add_running(app, options);
  }
};

constexpr size_t kLiveTrials = 40;
constexpr size_t kBestTrials = 20;

// The jobs and studies in the files. Without a store that may hold runtimes, they are checked in full before one is
// made.
std::vector<JobName> jobs_in(const std::vector<render::SourceFile>& files, const RunFlags& flags) {
  auto documents = render::read_manifests(files, flags.namespace_or_default());
  const auto runtimes = render::runtimes_with(render::builtin_runtimes(), documents);
  std::vector<JobName> jobs;
  render::check_each(documents, [&](const render::Document& document) {
    const Json& job = document.value;
    const bool study = is_study_kind(kind_of(job));
    if (!is_training_kind(kind_of(job)) && !study) return;
    if (const Json sample = flags.options.storage.store.empty() ? job_in(job, documents) : Json();
        kind_of(sample) == names::kTrainJob)
      render_in(job, sample, runtimes);
    const std::string policy = is_legacy_kind(kind_of(job)) ? "spec.runPolicy." : "spec.";
    if (is_suspended(job))
      throw Error(FieldErrors{{policy + "suspend", "a suspended job would never end; use `serve` and `apply` for it"}});
    if (is_run_elsewhere(job)) throw Error(FieldErrors{{policy + "managedBy", "this job is not ours to run"}});
    jobs.push_back(JobName::named(kind_of(job), namespace_of(job), name_of(job)));
  });
  if (jobs.empty())
    throw Error(Code::kBadRequest, "the files hold no TrainJob, PyTorchJob, JAXJob, OptimizationJob or Experiment");
  return jobs;
}

bool has_live_pods(const Json& job) {
  const Json& pods = field(job, "pods");
  return std::any_of(pods.begin(), pods.end(), [](const Json& pod) { return field(pod, "finishedAt").is_null(); });
}

// A finished job of the same name makes way, and keeps its history. One that is still running is followed again.
// So is an Experiment that the files give a larger budget, if it may resume.
void retire_finished(const Client& client, const std::vector<JobName>& jobs,
                     const std::vector<render::Document>& documents) {
  for (const JobName& job : jobs) {
    const Json earlier = client.get(
        (job.is_study() ? "/api/v1/studies" : "/api/v1/jobs") +
        system::query_string({{"namespace", job.ns}, {"name", job.name}, {"kind", job.kind}, {"deleted", "false"}}));
    for (const Json& view : earlier["items"]) {
      const Json spec =
          field(render::find_document(documents, object_key(names::kExperiment, job.ns, job.name)), "spec");
      const bool resumes = view["reason"] == "ExperimentMaxTrialsReached" &&
                           text_or(field(spec, "resumePolicy"), "Never") != "Never" &&
                           integer(field(spec, "maxTrialCount"), INT64_MAX) > integer(field(view, "counts", "total"));
      if (is_finished(view) && !resumes) client.call("DELETE", JobName::of(view).path());
    }
  }
}

// A study's trials may outlast its ending, and their pods the trials.
bool has_live_trials(const Client& client, const Json& study) {
  if (integer(study["counts"]["pending"]) + integer(study["counts"]["running"]) > 0) return true;
  const Json jobs = client.get(
      "/api/v1/jobs" +
      system::query_string({{"namespace", text(study["namespace"])},
                            {"order", "newest"},
                            {"limit", std::to_string(kLiveTrials)},
                            {"labelSelector", fmt::format("{}={}", names::kStudyLabel, text(study["uid"]))}}));
  return std::any_of(jobs["items"].begin(), jobs["items"].end(), has_live_pods);
}

std::string final_table(const Client& client, const Json& study) {
  const Json best_first =
      client.get(JobName::of(study).path("/trials", {{"sort", "objective"}, {"limit", std::to_string(kBestTrials)}}));
  if (best_first["items"].empty()) return "";
  const int64_t more = integer(best_first["total"]) - std::ssize(best_first["items"]);
  return table(trial_rows(study, best_first["items"])) + (more > 0 ? fmt::format("({} more)\n", more) : "");
}

int run(const RunFlags& flags) {
  const auto files = read_files(flags.files);
  std::vector<JobName> jobs = jobs_in(files, flags);
  server::Options own = flags.options;
  own.listeners.listen = "127.0.0.1:0";
  if (own.storage.store.empty()) {
    own.storage.store =
        system::state_directory() / "runs" / fmt::format("{}-{}.db", jobs.front().name, system::random_hex(4));
  }
  const server::StopSignals signals;
  const std::string token = server::owner_token();
  std::atomic<bool> failed = false;
  const server::Service service(own, token, [&](const std::string&) { failed = true; });
  const std::string store = storage::display_name(own.storage.store);
  if (!service.leads())
    throw Error(
        Code::kConflict,
        fmt::format("the store {} is in use by another trainledger process; send it your jobs with `trainledger apply`",
                    store));
  const Client client(service.url(), token);
  retire_finished(client, jobs, render::read_manifests(files, flags.namespace_or_default()));
  // The service makes up the names that were left to it.
  jobs.clear();
  const Json applied = client.apply(files, flags.ns, /*dry_run=*/false);
  for (const Json& item : field(applied, "items")) {
    if (is_training_kind(kind_of(item)) || is_study_kind(kind_of(item)))
      jobs.push_back(JobName::named(kind_of(item), text(item["namespace"]), text(item["name"])));
  }
  tell(fmt::format("recording in {}; while it runs: {}{}", store, service.url(), jobs.front().path()));

  ProgressDisplay display;
  std::vector<Json> views;
  for (bool interrupted = false; !failed;) {
    views.clear();
    bool ended = true;
    for (const JobName& job : jobs) {
      Json view = client.get(job.path());
      if (job.is_study()) view["trials"] = newest_trials(client, view, kLiveTrials);
      ended = ended && is_finished(view) && !(job.is_study() ? has_live_trials(client, view) : has_live_pods(view));
      views.push_back(std::move(view));
    }
    display.show(views);
    if (ended) break;
    if (!signals.wait(100)) continue;
    display.interrupt();
    if (std::exchange(interrupted, true))
      throw Error(Code::kUnavailable, "interrupted again; the pods are still stopping");
    tell("stopping the jobs");
    for (const Json& view : views) {
      if (!is_finished(view) || (JobName::of(view).is_study() && has_live_trials(client, view)))
        client.call("DELETE", JobName::of(view).path());
    }
  }

  int status = failed ? kFailed : kDone;
  for (const Json& view : views) {
    const bool study = JobName::of(view).is_study();
    print((study ? final_table(client, view) : "") + outcome_line(view) + describe_failure(client, view));
    if (view["phase"] != "Succeeded" || (study && view["best"].is_null())) status = kFailed;
  }
  tell(fmt::format("for its output and history: trainledger serve --store {}", store));
  return status;
}

}  // namespace

Command run_command() {
  return make_command("run", "Run jobs and studies on this machine, show their progress, and exit with their outcome",
                      "-f job.yaml", run);
}

}  // namespace trainledger::cli
