#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <filesystem>
#include <fstream>

#include "services/codec/events.h"
#include "services/model/strings.h"
#include "tests/simulation/oracle.h"
#include "tests/simulation/simulation.h"
#include "tests/support/fixtures.h"

namespace trainledger::simulation {
namespace {

constexpr int kMostFailures = 10;

void write_log(const Simulation& simulation, std::ostream&& output) {
  for (const LogRecord& event : test::events_of(simulation.log())) output << codec::export_line(event) << '\n';
}

bool holds_for(uint64_t seed) {
  Simulation simulation(seed);
  try {
    simulation.run();
    return true;
  } catch (const std::exception& failure) {
    const auto path = std::filesystem::temp_directory_path() / fmt::format("trainledger-seed-{}.jsonl", seed);
    write_log(simulation, std::ofstream(path));
    fmt::print("seed {}: {}\n  again: simulate seeds {} 1; its log: trainledger replay {}\n", seed, failure.what(),
               seed, path.string());
    return false;
  }
}

int main(const std::vector<std::string>& words) {
  const auto number = [&](size_t index) { return index < words.size() ? parse_integer(words[index]).value_or(0) : 0; };
  if (words.size() == 2 && words[0] == "study" && number(1) > 0) {
    const test::TemporaryDirectory directory;
    fmt::print("{}\n", dump(run_long_study(number(1), directory / "store.db"), 1));
    return 0;
  }
  if (words.size() == 2 && (words[0] == "log" || words[0] == "state")) {
    Simulation simulation(number(1));
    simulation.run();
    if (words[0] == "log") write_log(simulation, std::ofstream("/dev/stdout"));
    if (words[0] == "state") fmt::print("{}", visible_state(simulation.log()));
    return 0;
  }
  if (words.size() == 2 && words[0] == "digests" && number(1) > 0) {
    fmt::print("{}", digests_of_seeds(number(1)));
    return 0;
  }
  if (words.size() == 3 && words[0] == "oracle" && number(2) > 0) {
    const std::string digests = digests_of_seeds(number(2));
    if (system::read_file(words[1]).value_or("").starts_with(digests)) return 0;
    fmt::print("{} does not begin with\n{}", words[1], digests);
    return 1;
  }
  if (words.size() != 3 || words[0] != "seeds" || number(2) <= 0) {
    fmt::print(stderr,
               "usage: simulate seeds FIRST COUNT | log SEED | state SEED | digests COUNT | oracle FILE COUNT | study "
               "TRIALS\n");
    return 2;
  }
  int64_t done = 0, failures = 0;
  for (; done < number(2) && failures < kMostFailures; ++done) failures += holds_for(number(1) + done) ? 0 : 1;
  fmt::print("{} seeds from {}: {} violations\n", done, number(1), failures);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace trainledger::simulation

int main(int argc, char** argv) {
  spdlog::set_level(spdlog::level::warn);
  try {
    return trainledger::simulation::main({argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    fmt::print("{}\n", failure.what());
    return 1;
  }
}
