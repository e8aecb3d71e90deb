#include <chrono>
#include <iostream>
#include <sstream>

#include "services/search/search.h"

// Puts the search library behind a line protocol, so that compare.py gives it and Optuna the same problems.
//   range NAME MIN MAX STEP INTEGER LOG | choices NAME CHOICE...    adds to the space
//   sampler NAME [SETTING VALUE]... | pruner NAME [SETTING VALUE]... | start SEED
//   draw N                    answers with the seconds it took, then NAME VALUE pairs
//   mark N AT VALUE BEST MEAN answers 1 if the trial is pruned, else 0
//   complete N LOSS...        one for each objective
//   parent N                  answers the trial whose checkpoints it inherits, or 0
namespace trainledger::search {
namespace {

Method read_method(std::istream& words) {
  Method method;
  words >> method.name;
  for (std::string name, value; words >> name >> value;) method.settings[name] = value;
  return method;
}

class Driver {
 public:
  bool obey(const std::string& command, std::istream& words) {
    if (command == "range") {
      Parameter& range = space_.emplace_back();
      words >> range.name >> range.min >> range.max >> range.step >> range.integer >> range.log;
    } else if (command == "choices") {
      words >> space_.emplace_back().name;
      for (std::string choice; words >> choice;) space_.back().choices.push_back(choice);
    } else if (command == "sampler") {
      sampler_ = read_method(words);
    } else if (command == "pruner") {
      pruner_ = read_method(words);
    } else if (int64_t number = 0; words >> number) {
      return obey_numbered(command, number, words);
    } else {
      return false;
    }
    return true;
  }

 private:
  bool obey_numbered(const std::string& command, int64_t number, std::istream& words) {
    if (command == "start") {
      search_.emplace(space_, sampler_, pruner_, number);
      return true;
    }
    if (!search_) return false;
    Trial& trial = trials_[number];
    if (command == "draw") {
      const auto start = std::chrono::steady_clock::now();
      trial.assignment = search_->draw(number).value();
      search_->tell(number, trial);
      std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      for (const auto& [name, value] : trial.assignment) std::cout << ' ' << name << ' ' << value;
      std::cout << '\n';
    } else if (command == "mark") {
      Mark& mark = trial.marks.emplace_back();
      words >> mark.at >> mark.value >> mark.best >> mark.mean;
      search_->tell(number, trial);
      if (search_->judge(number, trial.marks.size() - 1)) trial.state = Trial::State::kPruned;
      search_->tell(number, trial);
      std::cout << (trial.state == Trial::State::kPruned) << '\n';
    } else if (command == "parent") {
      std::cout << search_->parent_of(number) << '\n';
    } else if (command == "complete") {
      words >> trial.loss.emplace();
      for (double loss = 0; words >> loss;) trial.other_losses.push_back(loss);
      trial.state = Trial::State::kComplete;
      search_->tell(number, trial);
    } else {
      return false;
    }
    return true;
  }

  Space space_;
  Method sampler_;
  Method pruner_;
  std::optional<Search> search_;
  std::map<int64_t, Trial> trials_;
};

}  // namespace
}  // namespace trainledger::search

int main() {
  trainledger::search::Driver driver;
  // Reading flushes the answers, since cin is tied to cout.
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    if (!driver.obey(command, words)) {
      std::cerr << "search_driver: cannot obey: " << line << '\n';
      return 2;
    }
  }
}
