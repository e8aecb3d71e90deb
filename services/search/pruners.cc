#include <fmt/core.h>

#include "services/search/brackets.h"
#include "services/search/finishers.h"

namespace trainledger::search {
namespace {

class SortedValues {
 public:
  void add(double value) { values_.insert(std::ranges::upper_bound(values_, value), value); }
  void remove(double value) { values_.erase(std::ranges::upper_bound(values_, value) - 1); }
  size_t size() const { return values_.size(); }
  size_t count_below(double value) const { return std::ranges::lower_bound(values_, value) - values_.begin(); }

  // `own` is one of at least two values.
  double median_without(double own) const {
    const size_t skipped = count_below(own);
    const auto other = [&](size_t index) { return values_[index < skipped ? index : index + 1]; };
    const size_t others = size() - 1;
    return other((others - 1) / 2) / 2 + other(others / 2) / 2;
  }

 private:
  std::vector<double> values_;
};

// The median stopping rule (Golovin et al. 2017).
class MedianPruner : public Pruner {
 public:
  explicit MedianPruner(const Method& method) : required_(method.number("min_trials_required", 3)) {}

  void add(const Observation& observation) override {
    Place& place = places_[observation.mark.at];
    place.means.add(observation.mark.mean);
    if (observation.loss) ++place.complete;
  }

  void remove(const Observation& observation) override {
    Place& place = places_.at(observation.mark.at);
    place.means.remove(observation.mark.mean);
    if (observation.loss) --place.complete;
  }

  std::optional<std::string> judge(const Observation& observation) const override {
    const Mark& mark = observation.mark;
    const auto& [means, complete] = places_.at(mark.at);
    if (means.size() < 2 || complete - (observation.loss ? 1 : 0) < required_) return std::nullopt;
    if (mark.best <= means.median_without(mark.mean)) return std::nullopt;
    if (std::isinf(mark.best)) return fmt::format("its values up to step {} were not finite numbers", mark.at);
    return fmt::format("its best value up to step {} was worse than the median of the running means of {} other {}",
                       mark.at, means.size() - 1, means.size() == 2 ? "trial" : "trials");
  }

 private:
  struct Place {
    SortedValues means;
    int complete = 0;
  };

  double required_;
  std::map<int64_t, Place> places_;
};

// Asynchronous successive halving (Li et al. 2020), in the form that stops trials and never pauses them.
// It spares a trial that the rung's record says could still win, or a sampler would learn to prefer quick starters.
// With more than one bracket it is Hyperband: bracket b spares its trials at the first b rungs.
class HalvingPruner : public Pruner {
 public:
  HalvingPruner(const Method& method, bool bracketed)
      : factor_(std::max(method.number("reduction_factor", 3), 1.0)), first_rungs_{0} {
    const double end = bracketed ? method.number("max_resource", 0) : 0;
    for (double rung = method.number("min_resource", 1); rung < end && first_rungs_.size() < kMostBrackets;) {
      rung *= factor_;
      first_rungs_.push_back(std::floor(rung));
    }
  }

  void add(const Observation& observation) override {
    rungs_[rung_of(observation)].add(observation.mark.value);
    finishers_[observation.mark.at].add(observation);
  }
  void remove(const Observation& observation) override {
    rungs_.at(rung_of(observation)).remove(observation.mark.value);
    finishers_.at(observation.mark.at).remove(observation);
  }

  std::optional<std::string> judge(const Observation& observation) const override {
    const auto [bracket, at] = rung_of(observation);
    if (static_cast<double>(at) < first_rungs_[bracket]) return std::nullopt;
    if (std::isinf(observation.mark.value)) return fmt::format("its value at step {} was not a finite number", at);
    const SortedValues& rung = rungs_.at({bracket, at});
    const size_t kept = std::max<size_t>(static_cast<size_t>(static_cast<double>(rung.size()) / factor_), 1);
    const size_t rank = rung.count_below(observation.mark.value) + 1;
    const Finishers& finishers = finishers_.at(at);
    // If one of the first trials was the quickest starter, no other would ever show how a slower one ends.
    const bool is_witness = first_rungs_.size() == 1 && finishers.are_too_few() && observation.trial >= kFirstWitness &&
                            observation.trial <= kLastWitness;
    if (rank <= kept || is_witness || finishers.might_be_beaten_from(observation.mark.value)) return std::nullopt;
    return fmt::format("at step {} it ranked {} of {}{}, and only the best {} could go on", at, rank, rung.size(),
                       first_rungs_.size() > 1 ? " in its bracket" : "", kept);
  }

 private:
  static constexpr size_t kMostBrackets = 64;
  static constexpr int64_t kFirstWitness = 10;
  static constexpr int64_t kLastWitness = 12;
  using Rung = std::pair<size_t, int64_t>;  // Bracket and place.

  Rung rung_of(const Observation& observation) const {
    return {bracket_of(observation.trial, first_rungs_.size(), factor_), observation.mark.at};
  }

  double factor_;
  std::vector<double> first_rungs_;  // By bracket.
  std::map<Rung, SortedValues> rungs_;
  std::map<int64_t, Finishers> finishers_;  // By place, across the brackets.
};

}  // namespace

std::unique_ptr<Pruner> make_pruner(const Method& method) {
  if (method.name == "median") return std::make_unique<MedianPruner>(method);
  if (method.name == "asha") return std::make_unique<HalvingPruner>(method, /*bracketed=*/false);
  if (method.name == "hyperband") return std::make_unique<HalvingPruner>(method, /*bracketed=*/true);
  return nullptr;
}

}  // namespace trainledger::search
