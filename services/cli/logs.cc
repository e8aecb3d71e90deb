#include <unistd.h>
#include "services/cli/client.h"
#include "services/cli/terminal.h"

namespace trainledger::cli {
namespace {

struct LogsFlags : ChoiceFlags {
  std::string pod;
  std::string container;
  std::string grep;
  std::optional<int64_t> rank;
  std::optional<int64_t> attempt;
  std::optional<int64_t> tail;
  bool follow = false;
  bool erase = false;

  void add_to(CLI::App& app) {
    add_client(app);
    add_names(app)->required();
    add_history(app);
    app.add_option("--pod", pod, "Only this pod");
    app.add_option("--rank", rank, "Only this rank of the trainer: a process, as torchrun counts them");
    app.add_option("-c,--container", container, "Only this container");
    app.add_option("--attempt", attempt, "This attempt; default: the last");
    app.add_option("--tail", tail, "Begin with this many last lines of each container");
    app.add_option("--grep", grep, "Only the lines that match this RE2 pattern, of all ranks and attempts");
    app.add_flag("-f,--follow", follow, "Go on until the job ends");
    app.add_flag("--erase", erase, "Erase all the saved output of a job that has ended, for good")
        ->excludes("--follow", "--pod", "--rank", "--container", "--attempt", "--tail", "--at", "--grep");
  }
};

std::string as_text(const std::optional<int64_t>& number) { return number ? std::to_string(*number) : ""; }

int logs(const LogsFlags& flags) {
  const Client client(flags);
  const bool on_terminal = ::isatty(STDOUT_FILENO) == 1;
  for (const JobName& job : client.chosen_jobs(flags)) {
    if (flags.erase) {
      client.call("DELETE", job.path("/logs"));
      print_action(client.kind_of_job(job), job.name, "output erased");
      continue;
    }
    const StringMap query = {{"pod", flags.pod},
                             {"container", flags.container},
                             {"rank", as_text(flags.rank)},
                             {"attempt", as_text(flags.attempt)},
                             {"tail", as_text(flags.tail)},
                             {"follow", flags.follow ? "true" : ""},
                             {"grep", flags.grep},
                             {"at", flags.at}};
    client.stream(job.path("/logs", query), [&](std::string_view bytes) {
      std::string shown(bytes);
      if (on_terminal) std::erase(shown, '\x1b');
      print(shown);
      flush_results();
      return true;
    });
  }
  return kDone;
}

}  // namespace

Command logs_command() { return make_command("logs", "Print a job's output", "train --rank 0 --follow", logs); }

}  // namespace trainledger::cli
