#include "services/cli/client.h"
#include "services/cli/terminal.h"

namespace trainledger::cli {
namespace {

struct ScaleFlags : ChoiceFlags {
  int64_t nodes = 0;

  void add_to(CLI::App& app) {
    add_choice(app);
    app.add_option("--nodes", nodes, "A TrainJob's nodes, or another job's Workers")
        ->required()
        ->check(CLI::PositiveNumber);
  }
};

int scale(const ScaleFlags& flags) {
  const Client client(flags);
  for (const JobName& job : client.chosen_jobs(flags)) {
    client.call("POST", job.path("/scale", {{"nodes", std::to_string(flags.nodes)}}));
    print_action(client.kind_of_job(job), job.name, "scaled");
  }
  return kDone;
}

}  // namespace

Command scale_command() {
  return make_command("scale", "Start jobs again with more or fewer nodes", "train --nodes 4", scale);
}

}  // namespace trainledger::cli
