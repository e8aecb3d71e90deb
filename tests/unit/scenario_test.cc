#include <fmt/core.h>
#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "services/codec/codec.h"
#include "services/codec/export_lines.h"
#include "services/codec/trees.h"
#include "services/json/objects.h"
#include "services/model/strings.h"
#include "services/reduce/diagnosis.h"
#include "services/reduce/study_decide.h"
#include "services/reduce/study_reduce.h"
#include "services/reduce/study_summary.h"
#include "services/reduce/summary.h"
#include "services/render/yaml.h"
#include "services/system/files.h"
#include "tests/unit/main.h"

namespace trainledger::test {
namespace {

LogRecord record_in(std::string_view line) {
  LogRecord record;
  EXPECT_TRUE(visit_root(line, [&](simdjson::dom::element root) { record = codec::record_in_line(root); })) << line;
  return record;
}

std::string describe_decision(const reduce::Decision& decision) {
  std::string wanted;
  for (const Effect& effect : decision.effects)
    wanted +=
        "; " + (effect.action == Effect::Action::kAdvise ? "advise " + std::string(effect.body.text()) : effect.key());
  for (const auto& [name, at] : decision.timers) wanted += fmt::format("; {} timer at {}", name, format_time(at));
  return decision.live ? wanted : wanted + "; settled";
}

std::string describe_ending(const Outcome& outcome) {
  return fmt::format("; ends with {}: {}", outcome.note.reason, outcome.note.message);
}

// Each event of a log with what it tells and what its job or study then wants; at the end, all as they are served.
// Endings and trials' results are worked out anew, so the transcript shows the rules and not only the logged decisions.
class Transcript {
 public:
  void add(const LogRecord& record) {
    const Event event = codec::decode_event(record);
    if (!belongs_to_job(event) && !belongs_to_study(event)) return;
    const Json body = Json::parse(record.body);
    std::vector<std::string> words = {std::to_string(event.position), record.type, kind_of(body),
                                      text(field(body, "name"))};
    std::erase(words, "");
    output_ += join(words, " ") + "\n";
    belongs_to_job(event) ? add_to_job(event) : add_to_study(event);
    for (const auto& [uid, study] : studies_) show(uid, describe(study, event.time));
  }

  std::string finish() {
    for (const auto& [uid, job] : jobs_) {
      if (!job.rule) add_summary(reduce::summary_of(job));
    }
    for (const auto& [uid, study] : studies_) {
      add_summary(reduce::summary_of(study));
      for (const auto& [number, trial] : trials_[uid]) add_summary(reduce::summary_of(trial, study.spec));
    }
    return output_;
  }

 private:
  void add_to_job(const Event& event) {
    reduce::Job& job = jobs_[event.stream];
    tell(reduce::reduce(job, event).timeline);
    const reduce::Diagnosis diagnosis = reduce::diagnose(job);
    const auto ending = reduce::outcome_for(job);
    show(event.stream, fmt::format("{} {}{}{}", name_of(diagnosis.phase), diagnosis.note.reason,
                                   describe_decision(reduce::decide(job)), ending ? describe_ending(*ending) : ""));
  }

  void add_to_study(const Event& event) {
    const reduce::StudyHistory history = reduce::reduce(studies_[event.stream], event);
    tell(history.timeline);
    for (const Trial& trial : history.trials) trials_[event.stream][trial.number] = trial;
  }

  std::string describe(const reduce::Study& study, Millis now) const {
    const StudySummary summary = reduce::summary_of(study);
    std::string state =
        fmt::format("study {} {}{}", name_of(summary.phase), summary.reason, describe_decision(reduce::decide(study)));
    for (const auto& [name, trial] : study.trials) {
      const auto job = jobs_.find(trial.job);
      const auto update =
          job == jobs_.end() ? std::nullopt : reduce::trial_update(study, trial, &job->second, {{}, {{}}, now}, true);
      if (!update || std::holds_alternative<TrialChanged>(*update)) continue;
      const EventBody body = *update;
      Trial next = trial;
      body_as<TrialChange>(body)->apply_to(next);
      state += fmt::format("; trial {} becomes {}{}: {}", name, name_of(next.state),
                           next.objective ? fmt::format(" at {}", *next.objective) : "", next.note.message);
    }
    const auto verdict = reduce::verdict_for(study, /*informed=*/true);
    if (!verdict) return state;
    const auto* ending = std::get_if<StudyFinished>(&*verdict);
    return state + (ending != nullptr ? describe_ending(*ending) : "; goes on");
  }

  void tell(const std::vector<reduce::TimelineEntry>& timeline) {
    for (const auto& told : timeline) output_ += fmt::format("    {}: {}\n", told.reason, told.message);
  }

  void show(const std::string& stream, const std::string& state) {
    if (std::exchange(states_[stream], state) != state) output_ += "    => " + state + "\n";
  }

  void add_summary(const auto& summary) { output_ += "---\n" + render::write_yaml(codec::to_tree(summary)); }

  std::map<std::string, reduce::Job> jobs_;
  std::map<std::string, reduce::Study> studies_;
  std::map<std::string, std::map<int64_t, Trial>> trials_;
  StringMap states_;
  std::string output_;
};

TEST(Scenarios, FoldToTheirExpectedOutput) {
  std::set<system::Path> logs;
  for (const auto& file : std::filesystem::directory_iterator("scenarios")) {
    if (file.path().extension() == ".jsonl") logs.insert(file.path());
  }
  ASSERT_FALSE(logs.empty());
  for (const system::Path& log : logs) {
    const system::Path expected = system::Path(log).replace_extension(".expected");
    const std::string lines = system::read_file(log).value();
    Transcript transcript;
    for (const auto line : split(lines, '\n')) transcript.add(record_in(line));
    const std::string actual = transcript.finish();
    if (regenerate) std::ofstream(expected) << actual;
    EXPECT_EQ(system::read_file(expected).value_or(""), actual)
        << log << "; to accept the change, run unit_tests --regenerate in tests/";
  }
}

}  // namespace
}  // namespace trainledger::test
