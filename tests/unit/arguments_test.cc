#include "services/model/arguments.h"

#include <gtest/gtest.h>

namespace trainledger {
namespace {

StringMap parameters(Words command, std::vector<NamedValue> env = {}) {
  return parameters_in({.command = std::move(command), .env = std::move(env)});
}

TEST(Arguments, AreReadInEachCommonForm) {
  EXPECT_EQ(
      parameters({"python", "-u", "train.py", "--lr", "-1e-3", "data/", "--depth=4", "--amp", "-b", "32", "--layers",
                  "64", "32", "+model.width=8", "--"}),
      (StringMap{
          {"lr", "-1e-3"}, {"depth", "4"}, {"amp", "true"}, {"b", "32"}, {"layers", "64 32"}, {"model.width", "8"}}));
}

TEST(Arguments, MayBeHydrasOrNegativeLists) {
  EXPECT_EQ(parameters({"train.py", "--amp", "model/opt=adam,sgd", "--shift", "-1,0,1"}),
            (StringMap{{"amp", "true"}, {"model/opt", "adam,sgd"}, {"shift", "-1,0,1"}}));
  EXPECT_EQ(overridden({"train.py", "--layers", "a", "b", "c", "--lr", "1"}, {"--layers", "d", "e"}),
            (Words{"train.py", "--layers", "d", "e", "--lr", "1"}));
}

TEST(Arguments, OfALauncherAreNoParameters) {
  const StringMap own = {{"lr", "1"}};
  EXPECT_EQ(parameters({"torchrun", "--nproc-per-node", "2", "train.py", "--lr", "1"}), own);
  EXPECT_EQ(parameters({"python3", "-m", "package.train", "--lr", "1"}), own);
  EXPECT_EQ(parameters({"python", "-c", "x=1", "--lr", "1"}), own);
  EXPECT_EQ(parameters({"sh", "-c", "python train.py  --lr 1"}), own);
  EXPECT_EQ(parameters({"sh", "-c", "pip install -q x && python train.py --lr 1"}), StringMap());
  EXPECT_EQ(parameters({"sh", "-c", "echo loss=1"}), StringMap());
}

TEST(Arguments, TakeTheirVariablesAndHideSecrets) {
  EXPECT_EQ(parameters({"train", "--lr=$(LR)", "--api-key", "a2V5==", "--x", "$(HF_TOKEN)", "--db",
                        "postgresql://u:p@h/d", "--long", std::string(201, 'x')},
                       {{"LR", "0.5"}, {"HF_TOKEN", "t"}}),
            (StringMap{{"lr", "0.5"}, {"api-key", "***"}, {"x", "***"}, {"db", "postgresql://u:***@h/d"}}));
}

TEST(Arguments, GainATrialsOtherValues) {
  StringMap known = {{"learning-rate", "0.1"}};
  add_assignment(lines_of_assignment({{"learning_rate", "0.1"}, {"width", "a=b"}, {"text", "two\nlines"}}), known);
  EXPECT_EQ(known, (StringMap{{"learning-rate", "0.1"}, {"width", "a=b"}}));
}

TEST(Arguments, AreOverriddenInPlaceAndInTheirOwnForm) {
  const Words command = {"python", "train.py", "--lr", "1", "data/", "n=1", "--amp", "--layers", "1", "2"};
  EXPECT_EQ(
      overridden(command, {"--lr=2", "--n", "3", "--amp=false", "--layers", "4", "5", "6", "--new", "x", "more"}),
      (Words{"python", "train.py", "--lr", "2", "data/", "n=3", "--layers", "4", "5", "6", "--new", "x", "more"}));
  EXPECT_EQ(overridden({"train", "--x", "1", "--x", "2"}, {"--x=-y"}), (Words{"train", "--x", "1", "--x=-y"}));
}

TEST(Arguments, SurviveExpansion) {
  for (const std::string word : {"$(A)", "$$", "$$$(A)", "$A", "a$"})
    EXPECT_EQ(expand_variables(without_expansion(word), {{"A", "b"}}), word);
}

}  // namespace
}  // namespace trainledger
