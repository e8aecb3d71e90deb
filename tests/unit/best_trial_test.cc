#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "services/codec/codec.h"
#include "services/codec/objects.h"
#include "services/codec/trees.h"
#include "services/model/strings.h"
#include "services/output/reader.h"
#include "services/reduce/reduce.h"
#include "services/reduce/study_decide.h"
#include "services/reduce/study_reduce.h"
#include "services/reduce/study_summary.h"
#include "services/render/trial.h"
#include "services/render/validate.h"
#include "tests/support/fixtures.h"

namespace trainledger::test {
namespace {

enum class Fate { kFinishes, kPruned, kStopped, kCrashes };

struct TrialPlan {
  Fate fate = Fate::kFinishes;
  std::string output;
  std::vector<std::string> reported;  // Values of the loss.
};

// The real folds of a study and of its trials' jobs, with one pod each.
class StudyRun {
 public:
  StudyRun(bool maximize, const std::string& strategy, size_t trials) {
    Json object = yaml(R"(
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata: {name: tune, uid: study-1}
spec:
  objective: {objectiveMetricName: loss}
  algorithm: {algorithmName: random}
  parallelTrialCount: 1
  parameters: [{name: x, parameterType: int, feasibleSpace: {min: "1", max: "99"}}]
  trialTemplate:
    primaryContainerName: node
    trialParameters: [{name: x, reference: x}]
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: node, command: ["${trialParameters.x}"]}]}}}
)");
    object["spec"]["objective"]["type"] = maximize ? "maximize" : "minimize";
    object["spec"]["maxTrialCount"] = trials;
    object["metadata"]["annotations"]["trainledger/strategy"] = strategy;
    tell_study(StudyObserved{{.state = codec::object_in<StudyObject>(dump(render::admitted(object)))}});
    tell_study(StudyPinned{.managed = true});
  }

  // Returns the trial's view.
  Json run(const TrialPlan& plan) {
    const Trial drawn{.name = fmt::format("t{}", study_.total + 1), .parameters = {{"x", "1"}}};
    tell_study(TrialDrawn{drawn});
    const reduce::Job job = run_job(drawn, plan);
    if (plan.fate == Fate::kPruned) tell_study(TrialJudged{.name = drawn.name, .prune = "worse"});
    const auto update =
        reduce::trial_update(study_, study_.trials.at(drawn.name), &job, {{}, {{}}, kStart}, /*informed=*/true).value();
    return codec::to_tree(reduce::summary_of(tell_study(update).trials.back(), study_.spec));
  }

  Json end() {
    const auto verdict = reduce::verdict_for(study_, /*informed=*/true).value();
    tell_study(verdict);
    return codec::to_tree(reduce::summary_of(study_));
  }

 private:
  reduce::StudyHistory tell_study(StudyEvent body) {
    return reduce::reduce(study_, {++position_, kStart, "study-1", "", std::move(body)});
  }

  reduce::Job run_job(const Trial& trial, const TrialPlan& plan) {
    reduce::Job job;
    const auto tell = [&](JobEvent body) {
      reduce::reduce(job, {++position_, kStart, trial.name, "", std::move(body)});
    };
    Json object = render::trial_job(tree_of(study_.defaults.object), study_.spec, trial);
    object["metadata"]["uid"] = trial.name;
    const bool crashes = plan.fate == Fate::kCrashes;
    if (crashes || plan.fate == Fate::kFinishes) {
      object["status"]["conditions"].push_back(make_condition(crashes ? "Failed" : "Complete", true, "", "", kStart));
    } else {
      object = object.patch(render::stop_patch(names::kBatchJob, plan.fate == Fate::kPruned ? "Pruned" : "Stopped"));
    }
    tell(ObjectObserved{{.kind = names::kTrialJob, .state = codec::object_in<JobObject>(dump(object))}});
    const Pod pod{.uid = "pod",
                  .job_set = trial.name,
                  .replicated_job = "node",
                  .node = "gpu-0",
                  .phase = crashes ? PodPhase::kFailed : PodPhase::kSucceeded,
                  .containers = {{.name = "node", .exit = Exit{crashes ? 1 : 0, "", "", kStart, kStart}}}};
    tell(ObjectObserved{{.kind = names::kTrialPod, .state = pod}});
    for (const auto& value : plan.reported) {
      Json status = {{"lastUpdatedTime", format_time(kStart)}};
      status["metrics"].push_back({{"name", "loss"}, {"value", value}});
      tell(ProgressReported{.trainer_status = text_of(status)});
    }
    tell(SamplesRecorded{
        .pod = "pod", .container = "node", .samples = output::OutputReader({job.rule}).read(plan.output), .end = true});
    tell(OutputSaved{{"pod", "node", ""}});
    if (const auto outcome = reduce::outcome_for(job)) tell(*outcome);
    return job;
  }

  reduce::Study study_;
  Position position_ = 0;
};

std::optional<double> expected_objective(const std::vector<std::string>& values, const std::string& strategy) {
  std::optional<double> found;
  for (const auto& written : values) {
    const double value = std::stod(written);
    if (strategy == "latest") found = std::isfinite(value) ? std::optional(value) : std::nullopt;
    if (std::isfinite(value) && (!found || (strategy == "min" ? value < found : value > found))) found = value;
  }
  return found;
}

RC_GTEST_PROP(BestTrial, IsOneThatRanToItsEndUnlessNoneDid, (bool maximize)) {
  const auto strategy = *rc::gen::element<std::string>("min", "max", "latest");
  const auto some_values =
      rc::gen::resize(4, rc::gen::container<std::vector<std::string>>(
                             rc::gen::element<std::string>("0.1", "0.2", "3", "-4", "nan", "inf")));
  const auto count = *rc::gen::resize(100, rc::gen::inRange<size_t>(1, 6));
  StudyRun study(maximize, strategy, count);

  // Whether it fell short, how bad its objective is, and its number.
  std::set<std::tuple<bool, double, size_t>> results;
  bool all_failed = true;
  for (size_t number = 1; number <= count; ++number) {
    TrialPlan plan{*rc::gen::element(Fate::kFinishes, Fate::kFinishes, Fate::kPruned, Fate::kStopped, Fate::kCrashes)};
    const std::vector<std::string> printed = *some_values;
    for (const auto& value : printed) plan.output += "loss=" + value + "\n";
    if (*rc::gen::arbitrary<bool>()) plan.reported = *some_values;
    study.run(plan);

    const auto& values = plan.reported.empty() ? printed : plan.reported;
    const auto objective = plan.fate == Fate::kCrashes ? std::nullopt : expected_objective(values, strategy);
    const bool whole = plan.fate == Fate::kFinishes && objective && std::isfinite(std::stod(values.back()));
    if (objective) results.emplace(!whole, maximize ? -*objective : *objective, number);
    all_failed = all_failed && !whole && plan.fate != Fate::kPruned && plan.fate != Fate::kStopped;
  }

  const Json view = study.end();
  RC_ASSERT(text(view["phase"]) == (results.empty() || all_failed ? "Failed" : "Succeeded"));
  RC_ASSERT(view["best"].is_null() == results.empty());
  if (results.empty()) return;
  const auto [fell_short, badness, number] = *results.begin();
  RC_ASSERT(view["best"]["number"].get<size_t>() == number);
  RC_ASSERT(view["best"]["objective"].get<double>() == (maximize ? -badness : badness));
  RC_ASSERT(view["bestCaveat"].is_null() == !fell_short);
}

TEST(TrialResult, APrunedTrialThatOnlyGaveNaNSaysSo) {
  const Json trial = StudyRun(false, "min", 1).run({Fate::kPruned, "loss=nan\nloss=nan\n"});
  EXPECT_EQ(trial["message"], "its loss was NaN, which is not a finite number");
}

TEST(TrialResult, ItsMetricsAreThoseOfTheEpochThatGaveTheObjective) {
  const Json trial =
      StudyRun(false, "min", 1)
          .run({.output = "lr=0.1\nloss=0.6\nacc=0.5\nloss=0.2\nacc=0.9\nloss=0.4\nacc=0.7\ntest=0.8\n"});
  for (const auto& [name, value] : StringMap{{"lr", "0.1"}, {"loss", "0.2"}, {"acc", "0.9"}, {"test", "0.8"}})
    EXPECT_EQ(field(trial, "metrics", name, "atObjective"), value) << name;
}

TEST(TrialResult, APrintedReportBeatsOtherTextAndCountsOnce) {
  const std::string first = R"({"loss": 0.5, "reportId": "a/1"})", second = R"({"loss": 0.7, "reportId": "a/2"})";
  const Json trial = StudyRun(false, "latest", 1).run({.output = join({second, first, first, "loss=0.1\n"}, "\n")});
  EXPECT_EQ(trial["objective"], 0.7);
  EXPECT_EQ(trial["metrics"]["loss"]["min"], "0.5");
}

}  // namespace
}  // namespace trainledger::test
