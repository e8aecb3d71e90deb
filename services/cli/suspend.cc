#include "services/cli/client.h"
#include "services/cli/terminal.h"

namespace trainledger::cli {
namespace {

struct SuspendFlags : ChoiceFlags {
  void add_to(CLI::App& app) { add_choice(app); }
};

int post_to_jobs(const SuspendFlags& flags, const char* verb, const char* done) {
  const Client client(flags);
  for (const JobName& job : client.chosen_jobs(flags)) {
    client.call("POST", job.path(verb));
    print_action(client.kind_of_job(job), job.name, done);
  }
  return kDone;
}

int suspend(const SuspendFlags& flags) { return post_to_jobs(flags, "/suspend", "suspended"); }

int resume(const SuspendFlags& flags) { return post_to_jobs(flags, "/resume", "resumed"); }

int stop(const SuspendFlags& flags) { return post_to_jobs(flags, "/stop", "stopped"); }

}  // namespace

Command stop_command() { return make_command("stop", "End jobs early, and keep them", "train", stop); }

Command suspend_command() {
  return make_command("suspend", "Stop jobs' pods until they are resumed", "train", suspend);
}

Command resume_command() { return make_command("resume", "Start suspended jobs again", "-l team=vision", resume); }

}  // namespace trainledger::cli
