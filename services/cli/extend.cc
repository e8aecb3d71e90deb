#include "services/cli/client.h"
#include "services/cli/terminal.h"

namespace trainledger::cli {
namespace {

struct ExtendFlags : ClientFlags {
  std::string study;
  int64_t trials = 0;

  void add_to(CLI::App& app) {
    add_client(app);
    app.add_option("study", study, "The study")->required();
    app.add_option("--trials", trials, "How many more")->required()->check(CLI::PositiveNumber);
  }
};

int extend(const ExtendFlags& flags) {
  const Names named = read_names({flags.study});
  const JobName study = JobName::named(names_studies(named.kind) ? named.kind : kAnyStudy, flags.namespace_or_default(),
                                       named.names.front());
  const Json answer = Client(flags).call("POST", study.path("/extend", {{"trials", std::to_string(flags.trials)}}));
  print_action(kind_of(answer["items"].at(0)), study.name, "extended");
  return kDone;
}

}  // namespace

Command extend_command() {
  return make_command("extend", "Give a study more trials, also one that has finished", "tune --trials 10", extend);
}

}  // namespace trainledger::cli
