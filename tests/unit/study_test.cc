#include <gmock/gmock.h>

#include "services/codec/objects.h"
#include "services/json/path.h"
#include "services/output/collected.h"
#include "services/output/reader.h"
#include "services/projections/snapshots.h"
#include "services/reduce/study_status.h"
#include "services/render/trial.h"
#include "services/render/validate.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> losses(std::string_view output, std::vector<std::string> filters = {}) {
  std::vector<std::string> found;
  for (const Sample& sample :
       trainledger::output::OutputReader({MeasureRule{.objective = "loss", .filters = std::move(filters)}})
           .read(output)) {
    if (sample.metrics.contains("loss")) found.push_back(sample.metrics.at("loss"));
  }
  return found;
}

TEST(TrialOutput, AStepThatAFilterFindsPlacesTheSample) {
  const auto samples = output::OutputReader({MeasureRule{.objective = "loss", .filters = {R"('(\w+)': ([\d.]+))"}}})
                           .read("{'step': 3, 'max_steps': 6, 'loss': 0.6}");
  EXPECT_THAT(samples,
              ElementsAre(Sample{.step = 3, .percentage = 50, .metrics = {{"loss", "0.6"}}, .total_steps = 6}));
}

TEST(TrialOutput, IsReadAsKatibReadsItButWithWholeNumbers) {
  EXPECT_THAT(losses("loss=-2.5e-05\nloss = 3E-1\nloss=4.1e+30\nloss=5.e-3\nloss=nan\nloss=information"),
              ElementsAre("-2.5e-05", "3E-1", "4.1e+30", "5.e-3", "nan"));
  EXPECT_THAT(losses("eval/loss=1 loss=2 train_loss=3"), ElementsAre("1", "2"));
  EXPECT_THAT(losses(R"({"loss": "0.5", "timestamp": 1767225600.5})"), ElementsAre("0.5"));
}

TEST(TrialOutput, AFilterReplacesTheDefaultAndSeesThroughQuotes) {
  const std::string filter = R"('([\w|-]+)'\s*:\s*([+-]?\d*(\.\d+)?([Ee][+-]?\d+)?))";
  EXPECT_THAT(losses("{'loss': '3.418'}\n{'loss': 2.5}\nloss=1", {filter}), ElementsAre("3.418", "2.5"));
  EXPECT_THAT(losses("loss", {"(x*)(y*)"}), testing::IsEmpty());
}

TEST(Measurement, KeepsExtremesAndMarksButNoCurve) {
  const MeasureRule rule{.objective = "loss", .first_mark = 1, .mark_factor = 3};
  Measurement measurement;
  for (const char* value : {"4", "1", "nan", "7"}) measurement.add(rule, {.metrics = {{"loss", value}}});
  EXPECT_EQ(measurement.ranges.at("loss"), (Range{"1", "7", "7"}));
  EXPECT_THAT(measurement.marks, ElementsAre(Mark{1, 4, 4, 4}, Mark{3, std::nullopt, 1, 2.5}));
  for (int i = 0; i < 10'000; ++i) measurement.add(rule, {.metrics = {{"loss", "2"}}});
  EXPECT_EQ(measurement.marks.size(), 9U);
}

TEST(JsonPath, MatchesObjectsAndListsThatAreNotEmpty) {
  const Json job =
      yaml("status: {succeeded: 2, conditions: [{type: Failed, status: 'False'}, {type: Complete, status: 'True'}]}");
  EXPECT_TRUE(path_matches(job, R"(status.conditions.#(type=="Complete")#|#(status=="True")#)"));
  EXPECT_FALSE(path_matches(job, R"(status.conditions.#(type=="Failed")#|#(status=="True")#)"));
  EXPECT_TRUE(path_matches(job, "status.[@this].#(succeeded>1)#"));
  EXPECT_FALSE(path_matches(job, "status.[@this].#(succeeded>2)#"));
  EXPECT_FALSE(path_matches(job, "status.succeeded"));
  EXPECT_THAT(refusal([] { path_matches(Json(), "status.@reverse"); }), HasSubstr("@reverse"));
}

Json experiment(std::string_view container) {
  Json study = yaml(R"(
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata: {name: tune, uid: study-1}
spec:
  objective: {type: minimize, objectiveMetricName: loss}
  algorithm: {algorithmName: random}
  parameters: [{name: x, parameterType: categorical, feasibleSpace: {distribution: ['a"b']}}]
  trialTemplate:
    primaryContainerName: main
    trialParameters: [{name: x, reference: x}]
    trialSpec: {apiVersion: batch/v1, kind: Job, spec: {template: {spec: {restartPolicy: Never}}}}
)");
  study["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"].push_back(yaml(container));
  return render::admitted(study);
}

Json program_of(std::string_view container) {
  const Json study = experiment(container);
  return pick(render::sample_trial_job(study, render::read_study(study))["spec"]["template"]["spec"]["containers"][0],
              {"command", "args"});
}

TEST(TrialTemplate, RunsItsCommandThroughAShell) {
  EXPECT_EQ(program_of("{name: main, command: [train, '--x=${trialParameters.x} --y=1']}"),
            yaml(R"({command: [sh, -c], args: ['train --x=a"b --y=1']})"));
  EXPECT_EQ(program_of("{name: main, command: [bash, -c], args: [echo, '${trialParameters.x}']}"),
            yaml(R"({command: [bash, -c], args: ['echo a"b']})"));
}

TEST(TrialTemplate, UnquotesTheArgumentsOfAnImagesOwnCommand) {
  EXPECT_EQ(program_of(R"({name: main, args: [--config, "'{\"x\": ${trialParameters.x}}' -v"]})"),
            yaml(R"({args: [--config, '{"x": a"b}', -v]})"));
}

TEST(TrialNames, NeverRepeatAndFitTheirPods) {
  const Json study = {{"metadata", {{"name", std::string(40, 'a')}, {"uid", "study-1"}}}};
  std::set<std::string> names;
  for (int64_t number = 1; number <= 20'000; ++number) names.insert(render::trial_name(study, number));
  EXPECT_EQ(names.size(), 20'000U);
  EXPECT_EQ(names.begin()->size(), 45U);
}

TEST(Study, ComesBackFromItsSnapshotWithItsSpec) {
  reduce::Study study;
  study.object = codec::object_in<StudyObject>(dump(experiment("{name: main, command: ['${trialParameters.x}']}")));
  study.trials["one"] = {.number = 1,
                         .name = "one",
                         .state = TrialState::kRunning,
                         .objective = 0.0,
                         .marks = {{1, 0.0, std::nullopt, 0.5}}};
  reduce::Study restored;
  projections::restore(projections::snapshot_of(study).state, restored);
  EXPECT_EQ(restored.trials, study.trials);
  EXPECT_THAT(restored.spec.space.at(0).choices, ElementsAre("a\"b"));
}

TEST(ScrapedMetrics, GiveALineForEachChangeOnceAGaugeIsSet) {
  output::ScrapedMetrics metrics({"loss", "accuracy"});
  EXPECT_EQ(metrics.read("# TYPE loss gauge\nloss 0.0\nloss_created 1.7e9\n"), "");
  EXPECT_EQ(metrics.read("loss{run=\"a} b\"} 2.5e-1 1700000000\naccuracy 0\n"), "{\"loss\":\"2.5e-1\"}\n");
  EXPECT_EQ(metrics.read("loss 2.5e-1\n"), "");
  EXPECT_EQ(metrics.read("loss 0\r\naccuracy NaN\r\n"), "{\"accuracy\":\"NaN\",\"loss\":\"0\"}\n");
}

std::string counted(char id, const std::string& bytes) {
  return std::string{static_cast<char>(8 * id + 2), static_cast<char>(bytes.size())} + bytes;
}

TEST(KatibReports, KeepTheNumbersOfOneTimeTogether) {
  std::string log;
  for (const auto& [name, value] : {std::pair("a", "1"), {"b", "2"}, {"c", "text"}, {"a", "3"}})
    log += counted(1, counted(2, counted(1, name) + counted(2, value)));
  const std::string request = counted(1, "trial") + counted(2, log);
  EXPECT_EQ(output::katib_report_lines(request), "{\"a\":\"1\",\"b\":\"2\"}\n{\"a\":\"3\"}\n");
  for (size_t size = 0; size < request.size(); ++size)
    EXPECT_EQ(output::katib_report_lines(request.substr(0, size)), "");
}

}  // namespace
}  // namespace trainledger::test
