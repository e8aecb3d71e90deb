#include <limits>

#include "services/search/pareto.h"
#include "services/search/sampler.h"

// The tree-structured Parzen estimator (Bergstra et al. 2011), with kernels over all axes at once (Falkner et al.
// 2018): of some candidates near the good trials, take the one that is likeliest among them and least among the rest.
namespace trainledger::search {
namespace {

constexpr size_t kMostGood = 25;
constexpr size_t kMostBad = 400;
constexpr size_t kMostRunning = 100;
constexpr double kMostCandidates = 1000;

// Chosen on the benchmark's functions, with other seeds than it reports.
constexpr double kScatterShare = 0.7;  // A kernel's deviation is at least this share of the good trials',
constexpr double kStepShare = 0.6;     // of a step,
constexpr double kGapShare = 2;        // and of the range divided by the number of trials.
constexpr double kBadNarrowing = 0.85;
constexpr double kPrunedShare = 0.3;
constexpr double kLeastEvidence = 10;
constexpr double kCrossingChance = 0.3;  // That a candidate takes its next axes from another good trial.
constexpr double kBoundChance = 0.3;     // That a value beyond a bound is put on it, and not drawn again.

struct Kernel {
  const Record* record;
  double weight;
};

// A mixture of the uniform prior and a kernel at each of some trials.
class Density {
 public:
  // A spread is a numeric axis's deviation, or the chance that a categorical one ignores its kernel's choice.
  Density(const Domain& domain, const std::vector<Kernel>& kernels, std::vector<double> spreads, double prior_weight)
      : domain_(domain), spreads_(std::move(spreads)) {
    for (const Kernel& kernel : kernels) {
      records_.push_back(kernel.record);
      weights_.push_back(kernel.weight);
    }
    weights_.push_back(prior_weight);
    for (size_t axis = 0; axis < spreads_.size(); ++axis) {
      const double spread = spreads_[axis];
      if (domain.axes()[axis].categorical()) {
        const double at_choice = spread + (1 - spread) * static_cast<double>(domain.axes()[axis].size());
        categorical_.push_back({axis, std::log(at_choice), std::log(at_choice / spread)});
      } else {
        numeric_.push_back({axis, -std::log(spread * std::sqrt(2 * std::numbers::pi)), 0.5 / (spread * spread)});
      }
    }
  }

  Position sample(Generator& generator) const {
    size_t kernel = pick(weights_, generator.uniform());
    Position position(spreads_.size());
    for (size_t axis = 0; axis < position.size(); ++axis) {
      double& coordinate = position[axis];
      if (generator.uniform() < kCrossingChance) kernel = pick(weights_, generator.uniform());
      if (kernel == records_.size() || domain_.is_idle(records_[kernel]->point, axis)) {
        coordinate = generator.uniform();
      } else if (domain_.axes()[axis].categorical()) {
        coordinate = generator.uniform() < spreads_[axis] ? generator.uniform() : records_[kernel]->position[axis];
      } else {
        do {
          coordinate = records_[kernel]->position[axis] + spreads_[axis] * generator.normal();
          if (generator.uniform() < kBoundChance) coordinate = std::clamp(coordinate, 0.0, 1.0);
        } while (coordinate < 0 || coordinate > 1);
      }
    }
    return position;
  }

  // Up to a constant. Kernels are not rescaled for what the bounds cut off: in a ratio that nearly cancels.
  double log_at(const Point& point, const Position& position) const {
    double largest = 0;  // The sum is kept relative to its largest exponent, which at first is the prior's.
    double sum = weights_.back();
    for (size_t kernel = 0; kernel < records_.size(); ++kernel) {
      const double* centre = records_[kernel]->position.data();
      // A kernel is flat along an axis that is idle in its trial or in the candidate.
      const auto is_flat = [&](size_t axis) {
        return domain_.has_conditions() &&
               (domain_.is_idle(point, axis) || domain_.is_idle(records_[kernel]->point, axis));
      };
      double exponent = 0;
      for (const auto& [axis, log_peak, cost] : numeric_)
        exponent +=
            is_flat(axis) ? 0 : log_peak - cost * (position[axis] - centre[axis]) * (position[axis] - centre[axis]);
      for (const auto& [axis, log_peak, cost] : categorical_)
        exponent += is_flat(axis) ? 0 : log_peak - (position[axis] == centre[axis] ? 0 : cost);
      if (exponent > largest) {
        sum = sum * std::exp(largest - exponent) + weights_[kernel];
        largest = exponent;
      } else if (exponent > largest - 20) {
        sum += weights_[kernel] * std::exp(exponent - largest);
      }
    }
    return largest + std::log(sum);
  }

 private:
  struct Falloff {
    size_t axis;
    double log_peak;
    double cost;
  };

  const Domain& domain_;
  std::vector<double> spreads_;
  Records records_;
  std::vector<double> weights_;  // The prior's is last.
  std::vector<Falloff> numeric_;
  std::vector<Falloff> categorical_;
};

class TpeSampler : public Sampler {
 public:
  explicit TpeSampler(const SamplerSetup& setup)
      : history_(setup.history),
        seed_(setup.seed),
        startup_(std::max(setup.method.number("n_startup_trials", 10), 1.0)),
        candidates_(static_cast<int>(std::clamp(
            setup.method.number("n_ei_candidates", setup.method.number("n_EI_candidates", 24)), 1.0, kMostCandidates))),
        gamma_(std::clamp(setup.method.number("gamma", 0.15), 0.0, 1.0)),
        prior_weight_(std::max(setup.method.number("prior_weight", 1), 1e-6)) {}

  std::optional<Point> draw(int64_t number, Generator& generator) override {
    const Domain& domain = history_.domain();
    const auto usable = static_cast<double>(history_.usable().size());
    if (usable < startup_) return sobol_point(domain, seed_, number);

    const size_t good_count = std::clamp<size_t>(static_cast<size_t>(std::ceil(gamma_ * evidence())), 1, kMostGood);
    const bool has_front = !history_.ranked().front()->other_losses.empty();
    const Records for_front = has_front ? ranked_by_fronts(history_.ranked(), good_count, generator) : Records();
    const Records& ranked = has_front ? for_front : history_.ranked();
    const std::vector<Kernel> best = good_kernels(ranked, good_count);
    const std::vector<double> spreads = spreads_of(best);
    std::vector<double> narrower = spreads;
    for (size_t axis = 0; axis < narrower.size(); ++axis) {
      if (!domain.axes()[axis].categorical()) narrower[axis] *= kBadNarrowing;
    }
    const Density good(domain, best, spreads, prior_weight_);
    const Density bad(domain, bad_kernels(ranked, good_count), narrower, prior_weight_);

    std::optional<Point> chosen;
    double highest = -std::numeric_limits<double>::infinity();
    // Taken candidates do not count, up to a limit.
    for (int attempt = 0, scored = 0; scored < candidates_ && attempt < 4 * candidates_; ++attempt) {
      Point point = domain.point_at(good.sample(generator));
      if (history_.taken(point)) continue;
      ++scored;
      const Position position = domain.position_of(point);
      if (const double score = good.log_at(point, position) - bad.log_at(point, position); score > highest) {
        highest = score;
        chosen = std::move(point);
      }
    }
    return chosen;
  }

 private:
  // In trials. Were pruned ones to count in full, the good share would reach down to those that only started quickly,
  // and the kernels would narrow too soon.
  double evidence() const {
    const auto usable = history_.usable();
    const auto complete = static_cast<double>(std::ranges::partition_point(usable, &Record::complete) - usable.begin());
    const auto all = static_cast<double>(usable.size());
    if (complete == 0) return all;
    return std::max(complete + kPrunedShare * (all - complete), std::min(all, kLeastEvidence));
  }

  // Weights fall with rank, and average 1.
  static std::vector<Kernel> good_kernels(const Records& ranked, size_t count) {
    std::vector<Kernel> kernels;
    double sum = 0;
    for (size_t rank = 0; rank < count; ++rank) {
      kernels.push_back({ranked[rank], std::pow(static_cast<double>(count - rank), 2)});
      sum += kernels.back().weight;
    }
    for (Kernel& kernel : kernels) kernel.weight *= static_cast<double>(count) / sum;
    return kernels;
  }

  // Running trials count as bad, which keeps parallel trials apart. In a long study a kernel stands for several trials.
  std::vector<Kernel> bad_kernels(const Records& ranked, size_t first) const {
    const size_t stride = (ranked.size() - first) / kMostBad + 1;
    std::vector<Kernel> kernels;
    for (size_t rank = first; rank < ranked.size(); rank += stride)
      kernels.push_back({ranked[rank], static_cast<double>(stride)});
    for (const Record* record : history_.running(kMostRunning)) kernels.push_back({record, 1});
    return kernels;
  }

  // Kernels are narrow on the axes where the good trials agree, and may get narrower as trials add up.
  std::vector<double> spreads_of(const std::vector<Kernel>& good) const {
    const auto count = static_cast<double>(good.size());
    const double trials = evidence();
    std::vector<double> spreads;
    for (const Axis& axis : history_.domain().axes()) {
      const size_t index = spreads.size();
      if (axis.categorical()) {
        spreads.push_back(0.5 * std::pow(count, -0.3));
        continue;
      }
      double mean = 0;
      double variance = 0;
      for (const Kernel& kernel : good) mean += kernel.weight * kernel.record->position[index] / count;
      for (const Kernel& kernel : good)
        variance += kernel.weight * std::pow(kernel.record->position[index] - mean, 2) / count;
      const double narrowest = kGapShare / std::max(trials, 10.0);
      const double step = kStepShare * axis.width_of(good.front().record->point[index]);
      spreads.push_back(std::max({kScatterShare * std::sqrt(variance), narrowest, step}));
    }
    return spreads;
  }

  const History& history_;
  uint64_t seed_;
  double startup_;
  int candidates_;
  double gamma_;
  double prior_weight_;
};

}  // namespace

std::unique_ptr<Sampler> make_tpe(const SamplerSetup& setup) { return std::make_unique<TpeSampler>(setup); }

}  // namespace trainledger::search
