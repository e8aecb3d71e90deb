#include <fmt/core.h>

#include "services/cli/follow.h"
#include "services/cli/progress.h"
#include "services/cli/submission.h"
#include "services/cli/terminal.h"
#include "services/system/crypto.h"
#include "storage/open.h"

namespace trainledger::cli {
namespace {

struct RunFlags : ScriptFlags {
  std::vector<std::string> files;
  server::Options options;

  void add_to(CLI::App& app) {
    add_script(app);
    CLI::Option* manifests = add_files(app, files);
    for (const char* name :
         {"--name", "--nodes", "--gpus", "--runtime", "--image", "--env", "--output-claim", "--dry-run"})
      manifests->excludes(name);
    app.add_option("--store", options.storage.store,
                   "A SQLite file or a postgresql:// URL, in place of your one history")
        ->excludes("--server");
    add_running(app, options);
    for (const char* name : {"--cpus", "--data-dir", "--failure-patterns"})
      app.get_option(name)->needs(manifests)->excludes("--server", "--detach");
    app.get_option("--store")->needs(manifests)->excludes("--detach");
  }

  // The shared service cannot be told these.
  bool needs_own_service() const {
    return !options.storage.store.empty() || !options.storage.data_directory.empty() || options.jobs.cpus > 0 ||
           !options.jobs.failure_patterns.empty();
  }

  // What a job can say for itself in place of the service's flags.
  StringMap annotations() const {
    StringMap annotations;
    if (options.jobs.recovery) annotations[names::kRecoveryAnnotation] = "true";
    if (options.jobs.stall_after != kLearnedRhythm) annotations[names::kStallAnnotation] = options.jobs.stall_after;
    return annotations;
  }
};

// The jobs and studies in the files.
std::vector<JobName> jobs_in(const std::vector<render::SourceFile>& files, const std::string& ns) {
  auto documents = render::read_manifests(files, ns);
  std::vector<JobName> jobs;
  render::check_each(documents, [&](const render::Document& document) {
    const Json& job = document.value;
    const bool study = is_study_kind(kind_of(job));
    if (!is_training_kind(kind_of(job)) && !study) return;
    const std::string policy = is_legacy_kind(kind_of(job)) ? "spec.runPolicy." : "spec.";
    if (is_suspended(job))
      throw Error(FieldErrors{{policy + "suspend", "a suspended job would never end; use `serve` and `apply` for it"}});
    if (is_run_elsewhere(job)) throw Error(FieldErrors{{policy + "managedBy", "this job is not ours to run"}});
    jobs.push_back(JobName::named(kind_of(job), namespace_of(job), name_of(job)));
  });
  if (jobs.empty())
    throw Error(Code::kBadRequest, "the files hold no job or study, such as a TrainJob or an Experiment");
  return jobs;
}

// A finished job of the same name makes way, and keeps its history. One that is still running is followed again.
// So is an Experiment that the files give a larger budget, if it may resume.
void retire_finished(const Client& client, const std::vector<JobName>& jobs,
                     const std::vector<render::Document>& documents) {
  for (const JobName& job : jobs) {
    for (const Json& view : client.holders_of(job)) {
      const Json spec =
          field(render::find_document(documents, object_key(names::kExperiment, job.ns, job.name)), "spec");
      const bool resumes = view["reason"] == "ExperimentMaxTrialsReached" &&
                           text_or(field(spec, "resumePolicy"), "Never") != "Never" &&
                           integer(field(spec, "maxTrialCount"), INT64_MAX) > integer(field(view, "counts", "total"));
      if (is_finished(view) && !resumes) client.call("DELETE", JobName::of(view).path());
    }
  }
}

void annotate(Json& object, const StringMap& annotations) {
  for (const auto& [name, value] : annotations) {
    if (is_manageable_kind(kind_of(object))) object["metadata"]["annotations"].emplace(name, value);
  }
}

std::vector<JobName> apply_files(const Client& client, const RunFlags& flags, std::vector<render::SourceFile> files,
                                 const std::vector<JobName>& named) {
  auto documents = render::read_manifests(files, flags.namespace_or_default(), {.name_seed = system::random_hex(8)});
  if (!flags.needs_own_service() && !flags.annotations().empty()) {
    files.clear();
    for (render::Document& document : documents) {
      annotate(document.value, flags.annotations());
      files.push_back({document.file, dump(document.value)});
    }
  }
  const auto snapshot = upload_named_code(client, documents);
  retire_finished(client, named, documents);
  const Json applied =
      client.apply(files, flags.ns, /*dry_run=*/false, client.is_here() ? launch_here(snapshot) : Json());
  // The service makes up the names that were left to it.
  std::vector<JobName> jobs;
  for (const Json& item : field(applied, "items")) {
    if (is_manageable_kind(kind_of(item))) jobs.push_back(JobName::of(item));
  }
  return jobs;
}

int run_in_own_service(const RunFlags& flags, const std::vector<render::SourceFile>& files,
                       const std::vector<JobName>& named, const server::StopSignals& signals) {
  server::Options own = flags.options;
  own.listeners.listen = "127.0.0.1:0";
  if (own.storage.store.empty())
    own.storage.store =
        system::state_directory() / "runs" / fmt::format("{}-{}.db", named.front().name, system::random_hex(4));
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
  const auto jobs = apply_files(client, flags, files, named);
  tell(fmt::format("recording in {}; while it runs: {}{}", store, service.url(), jobs.front().path()));
  const int status = follow(client, jobs, signals, {.service_failed = &failed});
  tell(fmt::format("for its output and history: trainledger serve --store {}", store));
  return status;
}

int run_files(const RunFlags& flags) {
  if (!flags.program.words.empty()) throw Error(Code::kBadRequest, "give either manifests with -f, or a program");
  const auto files = read_files(flags.files);
  const std::vector<JobName> named = jobs_in(files, flags.namespace_or_default());
  const server::StopSignals signals;
  if (flags.needs_own_service()) return run_in_own_service(flags, files, named, signals);
  const Client client = flags.server.empty() ? Client(server::StoreOptions()) : Client(flags);
  const auto jobs = apply_files(client, flags, files, named);
  return flags.detach ? print_names(jobs) : follow(client, jobs, signals, {});
}

int run(const RunFlags& flags) {
  if (!flags.files.empty()) return run_files(flags);
  const server::StopSignals signals;
  const Submission submission(flags);
  Json job = submission.job(submission.arguments());
  annotate(job, flags.annotations());
  if (flags.dry_run) return print_manifest(job);
  const JobName name = submission.submit(job, /*is_private=*/false, signals);
  return flags.detach ? print_names({name}) : follow(submission.client(), {name}, signals, {.with_output = true});
}

}  // namespace

Command run_command() {
  return make_command("run", "Run a script, a command after --, or manifests; follow it, and exit with its status",
                      "--gpus 1 train.py --lr 0.01", run);
}

}  // namespace trainledger::cli
