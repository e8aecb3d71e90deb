#include <fmt/core.h>
#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "services/model/strings.h"
#include "services/reduce/decide.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/reduce.h"
#include "services/reduce/view.h"
#include "services/render/yaml.h"
#include "services/system/files.h"
#include "tests/unit/main.h"

namespace trainledger::test {
namespace {

std::string describe_state(const reduce::Job& job) {
  const reduce::Diagnosis diagnosis = reduce::diagnose(job);
  const reduce::Decision decision = reduce::decide(job);
  std::string state = fmt::format("{} {}", diagnosis.phase, diagnosis.note.reason);
  for (const Effect& effect : decision.effects) state += "; " + effect.key();
  for (const auto& [name, at] : decision.timers) state += fmt::format("; {} timer at {}", name, format_time(at));
  return decision.live ? state : state + "; settled";
}

// Each event of a log with what it tells and what the job then wants; at the end, the jobs as they are served.
std::string transcript(std::string_view log) {
  std::map<std::string, reduce::Job> jobs;
  StringMap states;
  std::string output;
  for (const auto line : split(log, '\n')) {
    const Event event = read_event(parse_json(line, "the scenario"));
    if (!belongs_to_job(event.type)) continue;
    reduce::Job& job = jobs[event.stream];
    output += fmt::format("{}\n", trim(fmt::format("{} {} {} {}", event.position, name_of(event.type),
                                                   kind_of(event.body), text(field(event.body, "name")))));
    for (const auto& told : reduce::reduce(job, event).timeline)
      output += fmt::format("    {}: {}\n", told.reason, told.message);
    if (const std::string state = describe_state(job); std::exchange(states[event.stream], state) != state)
      output += "    => " + state + "\n";
  }
  for (const auto& [uid, job] : jobs) output += "---\n" + render::write_yaml(reduce::job_view(job));
  return output;
}

TEST(Scenarios, FoldToTheirExpectedOutput) {
  std::set<system::Path> logs;
  for (const auto& file : std::filesystem::directory_iterator("scenarios")) {
    if (file.path().extension() == ".jsonl") logs.insert(file.path());
  }
  ASSERT_FALSE(logs.empty());
  for (const system::Path& log : logs) {
    const system::Path expected = system::Path(log).replace_extension(".expected");
    const std::string actual = transcript(system::read_file(log).value());
    if (regenerate) std::ofstream(expected) << actual;
    EXPECT_EQ(system::read_file(expected).value_or(""), actual)
        << log << "; to accept the change, run unit_tests --regenerate in tests/";
  }
}

}  // namespace
}  // namespace trainledger::test
