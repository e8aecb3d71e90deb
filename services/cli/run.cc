#include <fmt/core.h>

#include <algorithm>

#include "services/cli/describe.h"
#include "services/cli/inputs.h"
#include "services/cli/progress.h"
#include "services/cli/service.h"
#include "services/cli/terminal.h"
#include "services/render/render.h"
#include "services/system/crypto.h"

namespace trainledger::cli {
namespace {

// The jobs in the files. Without a store that may hold runtimes, they are checked in full before one is made.
std::vector<JobName> jobs_in(const std::vector<render::SourceFile>& files, const Flags& flags) {
  auto documents = render::read_manifests(files, flags.namespace_or_default());
  const auto runtimes = render::runtimes_with(render::builtin_runtimes(), documents);
  std::vector<JobName> jobs;
  render::check_each(documents, [&](const render::Document& document) {
    const Json& job = document.value;
    if (kind_of(job) != names::kTrainJob) return;
    if (flags.store.empty()) render::render_job(job, render::runtime_for(job, runtimes));
    if (flag(field(job, "spec", "suspend")))
      throw Error(FieldErrors{{"spec.suspend", "a suspended job would never end; use `serve` and `apply` for it"}});
    if (field(job, "spec", "managedBy") == names::kMultiKueue)
      throw Error(FieldErrors{{"spec.managedBy", "this job is not ours to run"}});
    jobs.push_back({namespace_of(job), name_of(job)});
  });
  if (jobs.empty()) throw Error(Code::kBadRequest, "the files hold no TrainJob");
  return jobs;
}

// A finished job of the same name makes way, and keeps its history. One that is still running is followed again.
void retire_finished(const Client& client, const std::vector<JobName>& jobs) {
  for (const JobName& job : jobs) {
    const Json earlier = client.get(
        "/api/v1/jobs" + system::query_string({{"namespace", job.ns}, {"name", job.name}, {"deleted", "false"}}));
    for (const Json& view : earlier["items"]) {
      if (is_finished(view)) client.call("DELETE", JobName::of(view).path());
    }
  }
}

bool has_ended(const Json& job) {
  const Json& pods = field(job, "pods");
  return is_finished(job) &&
         std::none_of(pods.begin(), pods.end(), [](const Json& pod) { return field(pod, "finishedAt").is_null(); });
}

}  // namespace

int run(const Flags& flags) {
  const auto files = read_files(flags.files);
  const std::vector<JobName> jobs = jobs_in(files, flags);
  Flags own = flags;
  own.listen = "127.0.0.1:0";
  if (own.store.empty()) {
    own.store = system::state_directory() / "runs" / fmt::format("{}-{}.db", jobs.front().name, system::random_hex(4));
  }
  const StopSignals signals;
  const std::string token = system::random_hex(32);
  std::atomic<bool> failed = false;
  const Service service(own, token, [&](const std::string&) { failed = true; });
  const Client client(service.url(), token);
  retire_finished(client, jobs);
  client.apply(files, flags.ns, /*dry_run=*/false);
  tell(fmt::format("recording in {}; while it runs: {}{}", own.store, service.url(), jobs.front().path()));

  ProgressDisplay display;
  std::vector<Json> views;
  for (bool interrupted = false; !failed;) {
    views.clear();
    for (const JobName& job : jobs) views.push_back(client.get(job.path()));
    const bool ended = std::ranges::all_of(views, has_ended);
    display.show(views);
    if (ended) break;
    if (!signals.wait(100)) continue;
    display.interrupt();
    if (std::exchange(interrupted, true))
      throw Error(Code::kUnavailable, "interrupted again; the pods are still stopping");
    tell("stopping the jobs");
    for (const Json& view : views) {
      if (!is_finished(view)) client.call("DELETE", JobName::of(view).path());
    }
  }

  int status = failed ? kFailed : kDone;
  for (const Json& view : views) {
    print(outcome_line(view) + describe_failure(client, view));
    if (view["phase"] != "Succeeded") status = kFailed;
  }
  tell(fmt::format("for its output and history: trainledger serve --store {}", own.store));
  return status;
}

}  // namespace trainledger::cli
