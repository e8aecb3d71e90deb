#include "services/search/search.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

namespace trainledger::search {
namespace {

using enum Trial::State;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;
using testing::Pair;
using testing::SizeIs;

using Objective = std::function<double(const Assignment&)>;

Parameter range(std::string name, double min, double max, double step = 0) {
  return {.name = std::move(name), .min = min, .max = max, .step = step};
}

Parameter whole(std::string name, double min, double max) {
  return {.name = std::move(name), .min = min, .max = max, .step = 1, .integer = true};
}

Parameter one_of(std::string name, std::vector<std::string> choices) {
  return {.name = std::move(name), .choices = std::move(choices)};
}

Space every_kind() {
  return {range("real", -1, 1),
          range("stepped", 0.1, 0.95, 0.1),
          whole("integer", -3, 4),
          range("constant", 2.5, 2.5),
          one_of("categorical", {"sgd", "adam", "lion"}),
          one_of("only", {"one"}),
          {.name = "ordered", .choices = {"16", "32", "64", "128"}, .ordered = true},
          {.name = "log", .min = 1e-12, .max = 1, .log = true},
          {.name = "logInteger", .min = 1, .max = 1e6, .step = 1, .integer = true, .log = true},
          {.name = "logStepped", .min = 0.01, .max = 10, .step = 0.5, .log = true},
          {.name = "normal", .min = 0, .max = 6, .normal = true},
          {.name = "normalInteger", .min = 0, .max = 1, .step = 1, .integer = true, .normal = true},
          {.name = "logNormal", .min = 1e-4, .max = 1e2, .log = true, .normal = true}};
}

Space square() { return {range("x", 0, 1), range("y", 0, 1)}; }

double at(const Assignment& assignment, const std::string& name) { return std::stod(assignment.at(name)); }

double bowl(const Assignment& assignment) { return std::hypot(at(assignment, "x") - 0.8, at(assignment, "y") - 0.3); }

// Any space's, with no pattern.
double jumble(const Assignment& assignment) {
  unsigned sum = 0;
  for (const auto& [name, value] : assignment) {
    for (const char letter : value) sum = sum * 31 + static_cast<unsigned>(letter);
  }
  return sum % 1009;
}

// Until the budget or the space ends. The oldest running trial completes when `parallel` are running.
std::vector<Trial> run(Search& search, size_t budget, const Objective& objective = jumble, size_t parallel = 1) {
  std::vector<Trial> trials;
  size_t finished = 0;
  const auto finish_one = [&] {
    Trial& trial = trials[finished++];
    trial = {trial.assignment, kComplete, objective(trial.assignment)};
    search.tell(static_cast<int64_t>(finished), trial);
  };
  while (trials.size() < budget) {
    const std::optional<Assignment> drawn = search.draw(std::ssize(trials) + 1);
    if (!drawn) break;
    trials.push_back({*drawn});
    search.tell(std::ssize(trials), trials.back());
    if (trials.size() - finished == parallel) finish_one();
  }
  while (finished < trials.size()) finish_one();
  return trials;
}

std::vector<Trial> run(const Space& space, const Method& sampler, size_t budget, const Objective& objective = jumble,
                       size_t parallel = 1) {
  Search search(space, sampler, {}, 1);
  return run(search, budget, objective, parallel);
}

std::set<Assignment> distinct(const std::vector<Trial>& trials) {
  std::set<Assignment> assignments;
  for (const Trial& trial : trials) assignments.insert(trial.assignment);
  return assignments;
}

std::vector<std::string> column(const std::vector<Trial>& trials, const std::string& name) {
  std::vector<std::string> values(trials.size());
  std::ranges::transform(trials, values.begin(), [&](const Trial& trial) { return trial.assignment.at(name); });
  return values;
}

double share_between(const std::vector<Trial>& trials, const std::string& name, double low, double high) {
  const auto count = std::ranges::count_if(trials, [&](const Trial& trial) {
    return at(trial.assignment, name) >= low && at(trial.assignment, name) < high;
  });
  return static_cast<double>(count) / static_cast<double>(trials.size());
}

double least_loss(const std::vector<Trial>& trials) { return *std::ranges::min(trials, {}, &Trial::loss).loss; }

TEST(Space, SpellsValuesShortAndExact) {
  EXPECT_EQ(spell_value(range("", 0, 1, 0.1), 0.1 + 0.2), "0.3");
  EXPECT_EQ(spell_value(range("", -0.3, 1, 0.1), -0.01), "0");
  EXPECT_EQ(spell_value(range("", 0.05, 1, 0.1), 7), "0.95");
  EXPECT_EQ(spell_value(range("", 0.1, 0.7, 0.2), 7), "0.7");
  EXPECT_EQ(spell_value(range("", 0, 1), 1e-5), "0.00001");
  EXPECT_EQ(spell_value(range("", 0, 1), 2.5e-30), "2.5e-30");
  EXPECT_EQ(spell_value(whole("", 1, 1e9), 999'999.7), "1000000");
  EXPECT_EQ(spell_value(whole("", -5, 5), -9), "-5");
}

TEST(Space, GivesEachValueOneSpelling) {
  EXPECT_EQ(canonical_value(range("", 0, 1, 0.1), "0.30000000000000004"), "0.3");
  EXPECT_EQ(canonical_value(range("", 0, 1), "1.23456789e-1"), "0.123456789");
  EXPECT_EQ(canonical_value(whole("", 1, 9), "3.0"), "3");
  EXPECT_EQ(canonical_value(one_of("", {"1e-3", "adam"}), "0.001"), "1e-3");
  EXPECT_FALSE(canonical_value(one_of("", {"1e-3", "adam"}), "Adam"));
  EXPECT_FALSE(canonical_value(range("", 0, 1), "1.0000001"));
  for (const char* bad : {"", "two", "nan", "inf", "2.5", "0", "10"})
    EXPECT_FALSE(canonical_value(whole("", 1, 9), bad)) << bad;
}

TEST(Space, ReadsNumericSettings) {
  const Method method{"tpe", {{"gamma", "0.25"}, {"word", "auto"}}};
  EXPECT_EQ(method.number("gamma", 1), 0.25);
  EXPECT_EQ(method.number("word", 1), 1);
  EXPECT_EQ(method.number("absent", 2), 2);
}

std::string name_of(const testing::TestParamInfo<const char*>& info) { return info.param; }

class EverySampler : public testing::TestWithParam<const char*> {
 protected:
  Method sampler_{GetParam(),
                  {{"resource_name", "integer"}, {"r_l", "4"}, {"eta", "2"}, {"restart_strategy", "bipop"}}};
};

INSTANTIATE_TEST_SUITE_P(Search, EverySampler,
                         testing::Values("random", "grid", "sobol", "tpe", "gp", "cmaes", "hyperband"), name_of);

TEST_P(EverySampler, DrawsNewValidValuesFromEveryKindOfSpace) {
  std::vector<Space> spaces = {every_kind(), {range("widest", -1.7e308, 1.7e308), whole("long", 0, 9e18)}, {}};
  for (int index = 0; index < 100; ++index) spaces.back().push_back(range(std::to_string(index), 0, 1, index % 2));
  for (const Space& space : spaces) {
    const std::vector<Trial> trials = run(space, sampler_, 24, jumble, 3);
    EXPECT_THAT(distinct(trials), SizeIs(24));
    for (const Parameter& parameter : space) {
      for (const std::string& value : column(trials, parameter.name))
        ASSERT_EQ(canonical_value(parameter, value), value) << parameter.name;
    }
  }
}

TEST_P(EverySampler, DrawsFromEachKindAlone) {
  const std::map<std::string, size_t> sizes = {{"stepped", 9}, {"constant", 1}, {"categorical", 3},
                                               {"only", 1},    {"ordered", 4},  {"normalInteger", 2}};
  for (Parameter parameter : every_kind()) {
    const size_t expected = sizes.contains(parameter.name) ? sizes.at(parameter.name) : 16;
    if (parameter.name == "integer") parameter = whole("notTheResource", -30, 30);
    EXPECT_THAT(distinct(run({parameter}, sampler_, 16)), SizeIs(expected)) << parameter.name;
  }
}

TEST_P(EverySampler, EndsOnlyWhenEveryPointIsTaken) {
  const Space space = {{.name = "log", .min = 1, .max = 12, .step = 1, .integer = true, .log = true},
                       {.name = "normal", .min = 0, .max = 0.2, .step = 0.1, .normal = true},
                       one_of("repeated", {"a", "b", "a"})};
  const std::vector<Trial> trials = run(space, sampler_, 100, jumble, 5);
  EXPECT_THAT(trials, SizeIs(72));
  EXPECT_THAT(distinct(trials), SizeIs(72));
  EXPECT_THAT(run({range("twoDoubles", 1, std::nextafter(1.0, 2.0))}, sampler_, 5), SizeIs(2));
}

TEST_P(EverySampler, DrawsNoFailedTrialAgain) {
  Search search({whole("n", 1, 30)}, sampler_, {}, 1);
  std::set<Assignment> seen;
  for (int number = 1; number <= 30; ++number) {
    const Assignment drawn = search.draw(number).value();
    EXPECT_TRUE(seen.insert(drawn).second);
    search.tell(number, {drawn, kFailed});
  }
  EXPECT_FALSE(search.draw(31));
}

TEST_P(EverySampler, DependsOnlyOnTheSeedAndTheLatestNews) {
  std::vector<Trial> earlier = run(every_kind(), {"random"}, 3, [](const Assignment&) { return 500; });
  Search live(every_kind(), sampler_, {}, 7);
  for (const Trial& trial : earlier) live.tell_earlier(trial);
  std::ranges::reverse(earlier);

  std::map<int64_t, Trial> trials;
  for (int64_t number = 1; number <= 60; ++number) {
    const Assignment drawn = live.draw(number).value();
    if (number % 10 == 0) {
      Search rebuilt(every_kind(), sampler_, {}, 7);
      for (auto item = trials.rbegin(); item != trials.rend(); ++item) rebuilt.tell(item->first, item->second);
      for (const Trial& trial : earlier) rebuilt.tell_earlier(trial);
      ASSERT_EQ(rebuilt.draw(number), drawn) << number;
    }
    live.tell(number, trials[number] = {drawn});
    // Every fourth trial ends much later than the others, and losses often tie.
    const int64_t ending = number % 4 == 0 ? number - 28 : number;
    if (ending < 1) continue;
    Trial& trial = trials[ending];
    const double loss = std::floor(jumble(trial.assignment) / 100);
    trial = {trial.assignment, ending % 7 == 0 ? kFailed : ending % 5 == 0 ? kPruned : kComplete, loss, {{3, loss}}};
    live.tell(ending, trial);
  }
  EXPECT_NE(Search(every_kind(), sampler_, {}, 7).draw(1), Search(every_kind(), sampler_, {}, 8).draw(1));
}

TEST_P(EverySampler, MayDrawWhatAnEarlierStudyTried) {
  Search search({one_of("c", {"a", "b"})}, sampler_, {}, 1);
  for (const char* choice : {"a", "b", "gone"}) search.tell_earlier({{{"c", choice}}, kComplete, 1});
  search.tell_earlier({{{"other", "a"}}, kComplete, 1});
  EXPECT_THAT(distinct(run(search, 5)), SizeIs(2));
}

class ModelSampler : public testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Search, ModelSampler, testing::Values("tpe", "gp", "cmaes"), name_of);

// Chance gets within 0.05 of the bottom, with the right choice, in one such study of six.
TEST_P(ModelSampler, FindsTheBottomOfABowl) {
  Space space = square();
  space.push_back(one_of("c", {"a", "b", "c"}));
  const auto objective = [](const Assignment& values) { return bowl(values) + (values.at("c") == "b" ? 0 : 0.3); };
  for (const size_t parallel : {1, 4}) EXPECT_LT(least_loss(run(space, {GetParam()}, 70, objective, parallel)), 0.05);
}

TEST_P(ModelSampler, LearnsFromAnEarlierStudy) {
  Search search(square(), {GetParam()}, {}, 2);
  for (const Trial& trial : run(square(), {"sobol"}, 64, bowl)) search.tell_earlier(trial);
  double sum = 0;
  for (const Trial& trial : run(search, 5, bowl)) sum += *trial.loss;
  EXPECT_LT(sum / 5, 0.2);  // Chance averages 0.5.
}

TEST_P(ModelSampler, PrefersPrunedTrialsThatGotFurtherWhateverTheirValues) {
  Search search(square(), {GetParam()}, {}, 1);
  std::vector<Trial> late;
  for (int number = 1; number <= 60; ++number) {
    const Assignment drawn = search.draw(number).value();
    const double distance = bowl(drawn);
    search.tell(number, {drawn, kPruned, -distance, {{std::lround(100 - 50 * distance), -distance}}});
    if (number > 40) late.push_back({drawn});
  }
  EXPECT_GT(share_between(late, "x", 0.6, 1), 0.7);
}

TEST_P(ModelSampler, SurvivesEqualAndExtremeLosses) {
  const auto extreme = [](const Assignment& values) { return at(values, "x") < 0.5 ? -1.7e308 : 1.7e308; };
  EXPECT_THAT(distinct(run(square(), {GetParam()}, 30, [](const Assignment&) { return 1; })), SizeIs(30));
  EXPECT_GT(share_between(run(square(), {GetParam()}, 40, extreme), "x", 0, 0.5), 0.6);
}

TEST(Search, TpeNeverDrawsTheSameTrialTwice) {
  const Space space = {one_of("a", {"1", "2", "3"}), one_of("b", {"1", "2", "3", "4"}),
                       one_of("c", {"1", "2", "3", "4", "5"})};
  for (const size_t parallel : {1, 4}) {
    for (const char* startup : {"10", "1"})
      EXPECT_THAT(distinct(run(space, {"tpe", {{"n_startup_trials", startup}}}, 10, jumble, parallel)), SizeIs(10));
  }
}

TEST(Search, GridRunsEachPointOnceWhateverTheBudget) {
  for (const size_t budget : {6, 10}) {
    const auto trials = run({range("x", 0.1, 0.35, 0.1), one_of("c", {"a", "b"})}, {"grid"}, budget, jumble, 2);
    EXPECT_THAT(column(trials, "x"), ElementsAre("0.1", "0.1", "0.2", "0.2", "0.3", "0.3"));
    EXPECT_THAT(column(trials, "c"), ElementsAre("a", "b", "a", "b", "a", "b"));
  }
}

TEST(Search, GridSkipsWhatIsTakenAndNeedNotFitInMemory) {
  Search search({whole("a", 0, 1e12), whole("b", 0, 1e12), whole("c", 5, 1e12)}, {"grid"}, {}, 1);
  search.tell(1, {{{"a", "0"}, {"b", "0"}, {"c", "5.0"}}});
  EXPECT_EQ(search.draw(2).value().at("c"), "6");
  search.tell(1, {{{"a", "0"}, {"b", "0"}, {"c", "6"}}});
  EXPECT_EQ(search.draw(2).value().at("c"), "5");
}

TEST(Search, RandomFollowsTheDistributions) {
  const std::vector<Trial> trials = run(every_kind(), {"random"}, 2000);
  EXPECT_NEAR(share_between(trials, "real", -1, -0.5), 0.25, 0.03);
  EXPECT_NEAR(share_between(trials, "integer", 4, 5), 0.125, 0.03);
  EXPECT_NEAR(share_between(trials, "log", 0, 1e-9), 0.25, 0.03);
  EXPECT_NEAR(share_between(trials, "normal", 2, 4), 0.685, 0.03);
  EXPECT_NEAR(share_between(trials, "logNormal", 1e-2, 1), 0.685, 0.03);
  for (const std::string& value : column(trials, "real")) ASSERT_LE(value.size(), std::string("-0.123456").size());
}

TEST(Search, SobolPutsOnePointInEachCell) {
  std::set<std::pair<int, int>> cells;
  for (const Trial& trial : run(square(), {"sobol"}, 64))
    cells.emplace(8 * at(trial.assignment, "x"), 8 * at(trial.assignment, "y"));
  EXPECT_THAT(cells, SizeIs(64));
}

TEST(Search, GpWorksWithEachAcquisitionFunction) {
  for (const char* name : {"EI", "PI", "LCB"})
    EXPECT_LT(least_loss(run(square(), {"gp", {{"acq_func", name}, {"n_initial_points", "5"}}}, 25, bowl)), 0.03);
}

TEST(Search, GpKeepsRunningTrialsApart) {
  Search search(square(), {"gp", {{"acq_func", "EI"}}}, {}, 1);
  run(search, 10, bowl);
  const Assignment alone = search.draw(11).value();
  search.tell(11, {alone});
  const Assignment beside = search.draw(12).value();
  EXPECT_GT(std::hypot(at(alone, "x") - at(beside, "x"), at(alone, "y") - at(beside, "y")), 0.03);
}

TEST(Search, CmaesRestartsOnlyIfAsked) {
  for (const std::string strategy : {"none", "ipop", "bipop"}) {
    std::vector<Trial> trials = run(square(), {"cmaes", {{"restart_strategy", strategy}}}, 900, bowl);
    EXPECT_LT(least_loss(trials), 1e-4) << strategy;
    trials.erase(trials.begin(), trials.begin() + 250);
    EXPECT_EQ(share_between(trials, "x", 0.75, 0.85) == 1, strategy == "none") << strategy;
  }
}

Method hyperband() { return {"hyperband", {{"resource_name", "epochs"}, {"r_l", "9"}}}; }

TEST(Search, HyperbandPromotesTheBestThirdOfARung) {
  Search search({range("x", 0, 1), whole("epochs", 1, 20)}, hyperband(), {}, 1);
  search.tell(1, {{{"x", "0.1"}, {"epochs", "1"}}, kComplete, 5});
  search.tell(2, {{{"x", "0.2"}, {"epochs", "1"}}, kComplete, 4});
  search.tell(3, {{{"x", "0.3"}, {"epochs", "1"}}});
  EXPECT_NE(search.draw(4).value().at("x"), "0.2");
  search.tell(3, {{{"x", "0.3"}, {"epochs", "1"}}, kComplete, 6});
  const Assignment promoted = {{"x", "0.2"}, {"epochs", "3"}};
  EXPECT_EQ(search.draw(4), promoted);
  search.tell(4, {promoted});
  EXPECT_THAT(search.draw(5).value().at("x"), testing::Not(testing::AnyOf("0.1", "0.2", "0.3")));
}

TEST(Search, HyperbandUsesOnlyItsRungs) {
  const auto budgets = [](const Parameter& resource) {
    const std::vector<Trial> trials = run({one_of("c", {"a", "b"}), resource}, hyperband(), 50, jumble, 4);
    const std::vector<std::string> values = column(trials, "epochs");
    return std::set(values.begin(), values.end());
  };
  EXPECT_THAT(budgets(whole("epochs", 1, 20)), ElementsAre("1", "3", "9"));
  EXPECT_THAT(budgets(whole("epochs", 2, 8)), ElementsAre("2", "3", "8"));
  EXPECT_THAT(budgets(whole("epochs", 20, 20)), ElementsAre("1", "3", "9"));
  EXPECT_THAT(budgets(one_of("epochs", {"2", "8", "10"})), ElementsAre("2", "8"));
}

class Pruning {
 public:
  explicit Pruning(const Method& pruner) : search_(square(), {"random"}, pruner, 1) {}

  std::optional<std::string> judge(int64_t number, Mark mark, Trial::State state = kRunning) {
    search_.tell(number, {{}, state, 0, {mark}});
    return search_.judge(number, 0);
  }

 private:
  Search search_;
};

TEST(Pruner, MedianComparesTheBestValueWithTheOthersRunningMeans) {
  Pruning study({"median"});
  study.judge(1, {.at = 4, .mean = 1}, kComplete);
  study.judge(2, {.at = 4, .mean = 2}, kComplete);
  study.judge(3, {.at = 4, .mean = 90});
  EXPECT_FALSE(study.judge(4, {4, 99, 99, 99})) << "only two are complete";
  study.judge(3, {.at = 4, .mean = 90}, kComplete);
  EXPECT_FALSE(study.judge(4, {.at = 4, .value = 50, .best = 2, .mean = 50}));
  EXPECT_THAT(study.judge(4, {4, 2.1, 2.1, 50}), Optional(HasSubstr("3 other trials")));
  EXPECT_TRUE(study.judge(4, {4, HUGE_VAL, HUGE_VAL, HUGE_VAL}));
  EXPECT_FALSE(study.judge(4, {5, 99, 99, 99})) << "no other has got this far";

  study.judge(5, {.at = 4, .mean = 4}, kPruned);  // The median of 1, 2, 4 and 90 is 3.
  EXPECT_FALSE(study.judge(4, {4, 3, 3, 3}));
  EXPECT_TRUE(study.judge(4, {4, 3.1, 3.1, 3.1}));
}

TEST(Pruner, AshaKeepsTheBestThirdOfARung) {
  Pruning study({"asha"});
  EXPECT_FALSE(study.judge(1, {1, 5}));
  EXPECT_TRUE(study.judge(2, {1, 6}));
  EXPECT_FALSE(study.judge(3, {1, 5})) << "a tie";
  EXPECT_FALSE(study.judge(4, {1, 3}));
  EXPECT_THAT(study.judge(5, {1, 4}), Optional(HasSubstr("ranked 2 of 5")));
  EXPECT_FALSE(study.judge(6, {1, 3.5})) << "the second of six";
  EXPECT_FALSE(study.judge(7, {3, 100})) << "another rung";
  EXPECT_THAT(study.judge(8, {9, NAN}), Optional(HasSubstr("not a finite number")));
}

TEST(Pruner, AshaSparesASlowStarterOnlyWhereSuchHaveEndedWell) {
  const auto stops = [](const std::vector<double>& endings, double value) {
    Search search(square(), {"random"}, {"asha"}, 1);
    int64_t number = 0;
    for (const double loss : endings) {
      ++number;
      search.tell(number, {{}, kComplete, loss, {{1, 10.0 + static_cast<double>(number)}}});
    }
    search.tell(++number, {{}, kRunning, {}, {{1, value}}});
    return search.judge(number, 0).has_value();
  };
  EXPECT_TRUE(stops({1, 2, 3, 4}, 15)) << "the start has told the ending";
  EXPECT_FALSE(stops({4, 3, 2, 1}, 15)) << "the slowest starter has won";
  EXPECT_FALSE(stops({2, 4, 1, 3}, 15)) << "the start has told nothing";
  EXPECT_TRUE(stops({4, 3, 2, 1}, 100)) << "none began like it";
  EXPECT_TRUE(stops({2, 1}, 15)) << "too few have ended";
}

// As with a learning rate, the x that ends best starts slowly.
TEST(Pruner, AshaDoesNotTeachTpeToPreferQuickStarters) {
  std::vector<double> regrets;
  for (uint64_t seed = 1; seed <= 9; ++seed) {
    Search search(square(), {"tpe"}, {"asha"}, seed);
    double least = HUGE_VAL;
    for (int number = 1; number <= 80; ++number) {
      Trial trial{search.draw(number).value()};
      const double x = at(trial.assignment, "x"),
                   ending = std::pow(x - 0.2, 2) + std::pow(at(trial.assignment, "y") - 0.3, 2);
      for (const int64_t step : {1, 3, 9, 27}) {
        if (trial.state == kPruned) break;
        trial.marks.push_back(
            {step, ending + (3 - ending) * std::exp(-0.06 * std::exp(2.5 * x) * static_cast<double>(step))});
        search.tell(number, trial);
        if (search.judge(number, trial.marks.size() - 1)) trial.state = kPruned;
      }
      if (trial.state != kPruned) trial = {trial.assignment, kComplete, ending, trial.marks};
      search.tell(number, trial);
      least = std::min(least, trial.loss.value_or(least));
    }
    regrets.push_back(least);
  }
  std::ranges::sort(regrets);
  EXPECT_LT(regrets[4], 0.01);
}

TEST(Pruner, HyperbandSparesSomeTrialsAtTheFirstRungs) {
  // Brackets of 2, 1 and 0 halvings get trials as 9/3 : 3/2 : 1. Each trial is the worst so far.
  std::map<int64_t, int> stops;
  Search search(square(), {"random"}, {"hyperband", {{"max_resource", "9"}}}, 1);
  for (int number = 1; number <= 110; ++number) {
    const double value = number;
    search.tell(number, {{}, kRunning, {}, {{1, value}, {3, value}}});
    ++stops[search.judge(number, 0) ? 1 : search.judge(number, 1) ? 3 : 9];
  }
  EXPECT_NEAR(stops[1], 60 - 1, 1);
  EXPECT_NEAR(stops[3], 30 - 1, 1);
  EXPECT_NEAR(stops[9], 20 + 2, 1);
}

TEST(Pruner, JudgesOnlyWhatItKnows) {
  Pruning none({});
  none.judge(1, {1, 0});
  EXPECT_FALSE(none.judge(2, {1, 9}));
  Search search(square(), {"random"}, {"asha"}, 1);
  search.tell(1, {});
  EXPECT_FALSE(search.judge(1, 0));
  EXPECT_FALSE(search.judge(2, 0));
}

TEST(Importance, IsEachParametersShareOfTheVariance) {
  const Space space = {range("x", 0, 1), range("y", 0, 1), range("idle", 0, 1), range("fixed", 1, 1)};
  auto trials = run(space, {"random"}, 400, [](const auto& values) { return 2 * at(values, "x") + at(values, "y"); });
  trials[0].loss = 1e30;
  EXPECT_THAT(importance(space, trials),
              ElementsAre(Pair("fixed", 0), Pair("idle", DoubleNear(0, 0.02)), Pair("x", DoubleNear(0.8, 0.06)),
                          Pair("y", DoubleNear(0.2, 0.06))));
}

TEST(Importance, FindsInteractionsAndIsNotFooledByManyChoices) {
  Space space = {range("x", -1, 1), one_of("sign", {"-1", "1"}), one_of("idle", {})};
  for (int choice = 0; choice < 50; ++choice) space.back().choices.push_back(std::to_string(choice));
  const auto product = [](const Assignment& values) { return at(values, "x") * at(values, "sign"); };
  EXPECT_THAT(importance(space, run(space, {"random"}, 300, product)),
              ElementsAre(Pair("idle", DoubleNear(0, 0.05)), Pair("sign", DoubleNear(0.5, 0.1)),
                          Pair("x", DoubleNear(0.5, 0.1))));
}

TEST(Importance, NeedsFourCompleteTrialsThatDiffer) {
  std::vector<Trial> trials = run(square(), {"random"}, 4, bowl);
  const auto shares = importance(square(), trials);
  EXPECT_DOUBLE_EQ(shares.at("x") + shares.at("y"), 1);
  trials[0].state = kPruned;
  EXPECT_THAT(importance(square(), trials), IsEmpty());
  EXPECT_THAT(importance(square(), run(square(), {"random"}, 20, [](const auto&) { return 1; })), IsEmpty());
}

Space optimizers() {
  Space space = {one_of("optimizer", {"sgd", "adam", "lion"}), one_of("momentum", {"none", "plain", "nesterov"}),
                 whole("decay", 1, 4), whole("depth", 1, 2)};
  space[1].parent = "optimizer";
  space[1].parent_choices = {"sgd"};
  space[2].parent = "momentum";
  space[2].parent_choices = {"plain", "nesterov"};
  return space;
}

TEST(Conditions, EverySamplerDrawsEachAssignmentOnceWithoutItsIdleParameters) {
  for (const char* sampler : {"random", "grid", "sobol", "tpe", "gp", "cmaes"}) {
    const std::vector<Trial> trials = run(optimizers(), {sampler}, 100);
    EXPECT_THAT(trials, SizeIs((2 + 1 + 2 * 4) * 2)) << sampler;
    EXPECT_THAT(distinct(trials), SizeIs(trials.size())) << sampler;
    for (const Trial& trial : trials) {
      const Assignment& drawn = trial.assignment;
      EXPECT_EQ(drawn.contains("momentum"), drawn.at("optimizer") == "sgd");
      EXPECT_EQ(drawn.contains("decay"), drawn.contains("momentum") && drawn.at("momentum") != "none");
    }
  }
}

TEST(Conditions, TpeTunesAParameterThatOnlyOneChoiceHas) {
  Space space = {one_of("optimizer", {"adam", "sgd"}), range("x", 0, 1), range("y", 0, 1)};
  space[2].parent = "optimizer";
  space[2].parent_choices = {"sgd"};
  const auto loss = [](const Assignment& drawn) { return drawn.contains("y") ? bowl(drawn) : 0.6 + at(drawn, "x"); };
  EXPECT_LT(std::ranges::min(run(space, {"tpe"}, 80, loss), {}, &Trial::loss).loss, 0.02);
}

TEST(ParetoFront, HoldsWhatNothingBeatsInEveryObjective) {
  EXPECT_THAT(pareto_front({{2, 2}, {1, 3}, {2, 3}, {3, 1}, {2, 2}, {3, 2}}),
              ElementsAre(true, true, false, true, true, false));
  EXPECT_THAT(pareto_front({{1, 2, 3}, {1, 2, 2}, {2, 1, 9}}), ElementsAre(false, true, true));
  EXPECT_THAT(pareto_front({}), IsEmpty());
}

TEST(ParetoFront, TpeSpreadsAlongIt) {
  Search search({range("x", 0, 1), range("y", 0, 1), range("z", 0, 1)}, {"tpe"}, {}, 1);
  std::set<int> fifths;
  for (int number = 1; number <= 120; ++number) {
    const Assignment drawn = search.draw(number).value();
    const double off = std::hypot(at(drawn, "y") - 0.7, at(drawn, "z") - 0.2);
    search.tell(number, {drawn, kComplete, at(drawn, "x") + off, {}, {1 - at(drawn, "x") + off}});
    if (off < 0.06) fifths.insert(std::min(static_cast<int>(5 * at(drawn, "x")), 4));
  }
  EXPECT_THAT(fifths, SizeIs(5));
}

class Population : public testing::Test {
 protected:
  // The first generation, of which member N has the loss N.
  Population() {
    for (int number = 1; number <= 5; ++number) {
      members_.push_back(search_.draw(number).value());
      search_.tell(number, {members_.back(), number < 5 ? kComplete : kRunning, number});
    }
  }

  Search search_{{{.name = "rate", .min = 1e-9, .max = 1e9, .log = true}}, {"pbt", {{"n_population", "5"}}}, {}, 1};
  std::vector<Assignment> members_;
};

TEST_F(Population, WaitsForAGenerationAndReplacesItsWorstByItsBest) {
  EXPECT_EQ(search_.parent_of(5), 0);
  EXPECT_EQ(search_.draw(6), std::nullopt);
  search_.tell(5, {members_[4], kComplete, 5});
  for (int member = 1; member <= 4; ++member) {
    EXPECT_EQ(search_.draw(5 + member), members_[member - 1]);
    EXPECT_EQ(search_.parent_of(5 + member), member);
  }
  EXPECT_EQ(search_.parent_of(10), 1);
  EXPECT_NEAR(std::abs(at(search_.draw(10).value(), "rate") / at(members_[0], "rate") - 1), 0.2, 1e-4);
}

TEST_F(Population, NeverInheritsFromAFailedTrial) {
  for (const int number : {1, 2, 5}) search_.tell(number, {members_[number - 1], kFailed});
  for (const int number : {6, 7, 8, 10}) EXPECT_EQ(search_.parent_of(number), 3);
  for (const int number : {3, 4}) search_.tell(number, {members_[number - 1], kFailed});
  EXPECT_EQ(search_.parent_of(6), 0);
  EXPECT_NE(search_.draw(6), std::nullopt);
}

}  // namespace
}  // namespace trainledger::search
