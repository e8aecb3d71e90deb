#pragma once

#include "services/model/record.h"
#include "services/model/strings.h"

namespace trainledger {

struct MarksToJudge {
  int64_t number = 0;  // Of the trial.
  int64_t reruns = 0;
  int64_t from = 0;
  int64_t to = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("from", self.from, Spelling::kAlways);
    visit("number", self.number, Spelling::kAlways);
    visit("reruns", self.reruns, Spelling::kAlways);
    visit("to", self.to, Spelling::kAlways);
  }
};

// What a study asks its sampler and its pruner.
struct Question {
  std::optional<int64_t> draw;                // The number of the trial to draw.
  std::optional<int64_t> finished;            // How many trials have finished by then.
  std::map<std::string, MarksToJudge> judge;  // By trial.

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("draw", self.draw);
    visit("finished", self.finished);
    visit("judge", self.judge);
  }
};

}  // namespace trainledger
