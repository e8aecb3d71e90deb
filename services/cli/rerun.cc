#include "services/cli/follow.h"
#include "services/cli/submission.h"
#include "services/cli/terminal.h"
#include "services/model/mask.h"

namespace trainledger::cli {
namespace {

struct RerunFlags : SubmissionFlags {
  std::string uid;

  void add_to(CLI::App& app) {
    add_submission(app);
    app.add_option("--uid", uid, "An earlier job of the same name");
    program.takes_later = [](const std::string& /*flag*/) { return true; };
  }
};

Json request_for(const Client& client, const RerunFlags& flags) {
  const render::RunChanges changes = flags.changes();
  Json request = {{"name", changes.name}, {"runtime", changes.runtime}, {"image", changes.image}, {"env", changes.env}};
  if (changes.nodes) request["nodes"] = *changes.nodes;
  if (changes.gpus) request["gpus"] = *changes.gpus;
  request["arguments"] = Words(flags.program.words.begin() + 1, flags.program.words.end());
  // The job has its own environment again, but the tokens in that may have expired.
  for (const auto& [name, value] : client.is_here() ? system::environment() : StringMap()) {
    if (looks_secret(name) || name == "CUDA_VISIBLE_DEVICES") request["credentials"][name] = value;
  }
  return request;
}

int rerun(const RerunFlags& flags) {
  if (flags.program.words.empty())
    throw Error(Code::kBadRequest, "give the name of a job, or of a study for its best trial");
  const server::StopSignals signals;
  const Client client(flags);
  const Names named = read_names({flags.program.words.front()});
  const Json view =
      client.run_named(JobName::named(named.kind, flags.namespace_or_default(), named.names.front(), flags.uid));
  const JobName earlier = JobName::of(view);
  const Json request = request_for(client, flags);
  if (!flags.given.name.empty() && !flags.dry_run)
    free_name(client, JobName::named(earlier.kind, earlier.ns, flags.given.name));
  const Json answer = client.call("POST", earlier.path("/rerun", {{"dryRun", flags.dry_run ? "true" : ""}}), request);
  for (const Json& warning : field(answer, "warnings")) tell("warning: " + text(warning));
  if (flags.dry_run) return print_manifest(answer["manifest"]);
  const JobName name = JobName::of(answer["items"].at(0));
  if (flags.detach) return print_names({name});
  tell("started " + name.name + (view.contains("code") ? ", with the code of " : ", like ") + earlier.name);
  return follow(client, {name}, signals, {.with_output = true});
}

}  // namespace

Command rerun_command() {
  return make_command("rerun", "Run a past job again, from the same code, with any arguments changed",
                      "train-x7k2p --lr 0.1", rerun);
}

}  // namespace trainledger::cli
