#include "services/maintenance/replay.h"
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/terminal.h"

namespace trainledger::cli {
namespace {

struct ReplayFlags {
  std::string input;
  std::optional<int64_t> until;
  std::string output;

  void add_to(CLI::App& app) {
    app.add_option("file", input, "The file, or - for stdin")->required();
    app.add_option("--until", until, "Stop after this position")->check(CLI::NonNegativeNumber);
    add_output(app, output);
  }
};

int replay(const ReplayFlags& flags) {
  std::ifstream input = open_input(flags.input);
  const std::string state = maintenance::replay(input, input_name(flags.input), flags.until.value_or(storage::kEnd));
  print(flags.output == "yaml" ? render::write_yaml(Json::parse(state)) : state + "\n");
  return kDone;
}

}  // namespace

Command replay_command() {
  return make_command("replay", "Fold an export, or a kubectl watch, and print the jobs",
                      "log.jsonl --until 120 -o json", replay);
}

}  // namespace trainledger::cli
