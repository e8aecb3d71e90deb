#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <cfloat>

#include "services/search/sampler.h"

// Bayesian optimisation with a Gaussian process: a Matern 5/2 kernel with a length for each axis (Snoek et al. 2012).
namespace trainledger::search {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr size_t kMostTrials = 128;
constexpr size_t kMostRunning = 32;
constexpr int kFitRounds = 30;

struct Data {
  std::vector<Position> positions;
  std::vector<double> targets;
  std::vector<double> doubts;  // Variances on top of the kernel's noise.

  bool operator==(const Data&) const = default;
};

// The best trials, and an even choice of the others.
Records thin(const Records& ranked) {
  if (ranked.size() <= kMostTrials) return ranked;
  constexpr size_t kHalf = kMostTrials / 2;
  Records kept(ranked.begin(), ranked.begin() + kHalf);
  for (size_t index = 1; index <= kHalf; ++index)
    kept.push_back(ranked[kHalf - 1 + index * (ranked.size() - kHalf) / kHalf]);
  return kept;
}

// How far each trial is behind the first, with the median at log 2. The logarithm keeps one diverged trial from
// flattening the rest.
std::vector<double> lags_of(std::span<const Record* const> tier) {
  const auto excess = [&](size_t rank) {
    const double loss = tier[rank]->standing.loss;
    return loss == tier[0]->standing.loss ? 0 : std::min(loss / 2 - tier[0]->standing.loss / 2, DBL_MAX);
  };
  double unit = 0;
  for (size_t rank = tier.size() / 2; rank < tier.size() && unit == 0; ++rank) unit = excess(rank);
  std::vector<double> lags(tier.size());
  for (size_t rank = 0; rank < tier.size() && unit > 0; ++rank)
    lags[rank] = std::log1p(std::min(excess(rank) / unit, 1e3));
  return lags;
}

// Losses compare only within a tier: the complete trials, or those pruned at one place. The tiers are stacked in order.
std::vector<double> targets_of(const Records& ranked) {
  std::vector<double> targets;
  for (auto first = ranked.begin(); first != ranked.end();) {
    const Standing& head = (*first)->standing;
    const auto end = std::find_if(first, ranked.end(), [&](const Record* record) {
      return record->standing.state != head.state || record->standing.shortfall != head.shortfall;
    });
    const double base = targets.empty() ? 0 : targets.back() + 0.5;
    for (const double lag : lags_of({first, end})) targets.push_back(base + lag);
    first = end;
  }
  return targets;
}

// The targets have mean 0 and deviation 1.
Data data_of(const Records& ranked) {
  const Records records = thin(ranked);
  Data data{.targets = targets_of(records)};
  for (const Record* record : records) {
    data.positions.push_back(record->position);
    // A pruned trial's target is a guess, which should give way to a complete neighbour's.
    data.doubts.push_back(record->standing.state == Trial::State::kPruned ? 0.5 : 0);
  }
  const auto count = static_cast<double>(records.size());
  const double mean = std::accumulate(data.targets.begin(), data.targets.end(), 0.0) / count;
  double variance = 0;
  for (const double value : data.targets) variance += (value - mean) * (value - mean) / count;
  for (double& value : data.targets) value = variance > 1e-20 ? (value - mean) / std::sqrt(variance) : 0;
  return data;
}

class Kernel {
 public:
  // The logarithms of each axis's length, the signal's variance and the noise's.
  Kernel(const Domain& domain, const std::vector<double>& logs)
      : signal_(std::exp(logs[domain.dimensions()])), noise_(std::exp(logs.back())) {
    for (const Axis& axis : domain.axes()) {
      sharpness_.push_back(std::exp(-2 * logs[sharpness_.size()]));
      // Any two choices are as far apart as half of a range.
      stretch_.push_back(axis.categorical() ? static_cast<double>(axis.size()) : 1);
      reach_.push_back(axis.categorical() ? 0.5 : 1);
    }
  }

  double signal() const { return signal_; }
  double noise() const { return noise_; }

  double squared_gap(const Position& left, const Position& right, size_t axis) const {
    const double gap = std::min(std::abs(left[axis] - right[axis]) * stretch_[axis], reach_[axis]);
    return gap * gap * sharpness_[axis];
  }

  double distance(const Position& left, const Position& right) const {
    double sum = 0;
    for (size_t axis = 0; axis < left.size(); ++axis) sum += squared_gap(left, right, axis);
    return std::sqrt(5 * sum);
  }

  double operator()(const Position& left, const Position& right) const {
    const double far = distance(left, right);
    return signal_ * (1 + far + far * far / 3) * std::exp(-far);
  }

  // Times an axis's squared gap, this is the derivative by the logarithm of its length.
  double slope(const Position& left, const Position& right) const {
    const double far = distance(left, right);
    return signal_ * 5 / 3 * (1 + far) * std::exp(-far);
  }

 private:
  std::vector<double> sharpness_;
  std::vector<double> stretch_;
  std::vector<double> reach_;
  double signal_;
  double noise_;
};

struct Belief {
  double mean;
  double deviation;
};

class Process {
 public:
  Process(const Kernel& kernel, const Data& data)
      : kernel_(kernel), positions_(data.positions), size_(std::ssize(positions_)) {
    MatrixXd covariance = MatrixXd::Zero(size_, size_);
    for (Index column = 0; column < size_; ++column) {
      for (Index row = column; row < size_; ++row)
        covariance(row, column) = kernel(positions_[row], positions_[column]);
      covariance(column, column) += kernel.noise() + data.doubts[column];
    }
    factor_.compute(covariance);
    weights_ = factor_.solve(VectorXd(VectorXd::Map(data.targets.data(), size_)));
  }

  std::vector<Belief> predict(const std::vector<Position>& places) const {
    MatrixXd cross(size_, std::ssize(places));
    std::vector<Belief> beliefs(places.size());
    for (Index column = 0; column < cross.cols(); ++column) {
      for (Index row = 0; row < size_; ++row) cross(row, column) = kernel_(positions_[row], places[column]);
      beliefs[column].mean = cross.col(column).dot(weights_);
    }
    factor_.matrixL().solveInPlace(cross);
    for (Index column = 0; column < cross.cols(); ++column)
      beliefs[column].deviation = std::sqrt(std::max(kernel_.signal() - cross.col(column).squaredNorm(), 1e-12));
    return beliefs;
  }

  // Of the log marginal likelihood, by the kernel's logarithms.
  std::vector<double> gradient() const {
    const size_t dimensions = positions_.front().size();
    MatrixXd inverse = MatrixXd::Identity(size_, size_);
    factor_.solveInPlace(inverse);
    std::vector<double> slopes(dimensions + 2);
    for (Index column = 0; column < size_; ++column) {
      const double own = (weights_(column) * weights_(column) - inverse(column, column)) / 2;
      slopes[dimensions] += own * kernel_.signal();
      slopes[dimensions + 1] += own * kernel_.noise();
      for (Index row = column + 1; row < size_; ++row) {
        const Position& left = positions_[row];
        const Position& right = positions_[column];
        const double pull = weights_(row) * weights_(column) - inverse(row, column);
        const double slope = pull * kernel_.slope(left, right);
        for (size_t axis = 0; axis < dimensions; ++axis) slopes[axis] += slope * kernel_.squared_gap(left, right, axis);
        slopes[dimensions] += pull * kernel_(left, right);
      }
    }
    return slopes;
  }

 private:
  Kernel kernel_;
  std::vector<Position> positions_;
  Index size_;
  Eigen::LLT<MatrixXd> factor_;
  VectorXd weights_;
};

// The likeliest kernel under log-normal priors, by steps that grow while the gradient keeps its sign (Rprop).
Kernel fit(const Domain& domain, const Data& data) {
  struct Prior {
    double centre;
    double deviation;
    double lowest;
    double highest;
  };
  // Lengths are expected to grow with the root of the dimensions (Hvarfner et al. 2024).
  const double length = std::log(0.3 * std::sqrt(static_cast<double>(domain.dimensions())));
  std::vector<Prior> priors(domain.dimensions(), {length, 1, -4.5, 4});
  priors.push_back({0, 1.5, -3, 5});
  priors.push_back({-6, 3, -14, 0});  // The least noise keeps the covariance positive definite.

  std::vector<double> logs(priors.size());
  std::ranges::transform(priors, logs.begin(), &Prior::centre);
  std::vector<double> moves(priors.size());
  for (int round = 0; round < kFitRounds; ++round) {
    const std::vector<double> slopes = Process(Kernel(domain, logs), data).gradient();
    for (size_t index = 0; index < logs.size(); ++index) {
      const Prior& prior = priors[index];
      const double slope = slopes[index] - (logs[index] - prior.centre) / (prior.deviation * prior.deviation);
      const double stride = round == 0 ? 0.3 : std::abs(moves[index]) * (slope * moves[index] > 0 ? 1.2 : 0.5);
      moves[index] = std::copysign(std::min(stride, 1.0), slope);
      logs[index] = std::clamp(logs[index] + moves[index], prior.lowest, prior.highest);
    }
  }
  return {domain, logs};
}

// Higher is more promising.
using Acquisition = double (*)(Belief belief, double best);

double expected_improvement(Belief belief, double best) {
  const double lead = (best - belief.mean) / belief.deviation;
  const double log_density = -lead * lead / 2 - std::log(2 * std::numbers::pi) / 2;
  // As a logarithm, with an asymptote where the exact form would round to 0.
  if (lead < -6) return std::log(belief.deviation) + log_density - std::log(lead * lead + 3);
  return std::log(belief.deviation * (lead * std::erfc(-lead / std::numbers::sqrt2) / 2 + std::exp(log_density)));
}

double probable_improvement(Belief belief, double best) { return (best - 0.01 - belief.mean) / belief.deviation; }

double confidence_bound(Belief belief, double /*best*/) { return 1.96 * belief.deviation - belief.mean; }

std::vector<Acquisition> acquisitions_of(const Method& method) {
  const auto found = method.settings.find("acq_func");
  const std::string name = found == method.settings.end() ? "gp_hedge" : found->second;
  if (name == "EI") return {expected_improvement};
  if (name == "PI") return {probable_improvement};
  if (name == "LCB") return {confidence_bound};
  return {expected_improvement, probable_improvement, confidence_bound};
}

class GpSampler : public Sampler {
 public:
  explicit GpSampler(const SamplerSetup& setup)
      : history_(setup.history),
        domain_(history_.domain()),
        seed_(setup.seed),
        startup_(std::max(setup.method.number("n_initial_points", 10), 1.0)),
        acquisitions_(acquisitions_of(setup.method)) {}

  std::optional<Point> draw(int64_t number, Generator& generator) override {
    if (static_cast<double>(history_.usable().size()) < startup_) return sobol_point(domain_, seed_, number);
    const Kernel& kernel = fitted_kernel();
    Data data = data_of(history_.ranked());
    believe_running(kernel, data);
    const Acquisition acquisition = acquisitions_[static_cast<uint64_t>(number) % acquisitions_.size()];
    return maximise(Process(kernel, data), acquisition, data, generator);
  }

 private:
  struct Candidate {
    double score;
    Position position;
  };

  // Fitting costs most, so it sees only the oldest trials, and more of them each time the study has grown by a tenth.
  const Kernel& fitted_kernel() {
    size_t own = 0;
    for (const Record* record : history_.ranked()) own += record->number != 0 ? 1 : 0;
    size_t wanted = 0;
    while (wanted + wanted / 10 + 1 <= own) wanted += wanted / 10 + 1;
    int64_t newest = 0;
    for (auto item = history_.own().begin(); wanted > 0; ++item) {
      newest = item->first;
      if (!item->second.running()) --wanted;
    }
    Records oldest;
    std::ranges::copy_if(history_.ranked(), std::back_inserter(oldest),
                         [&](const Record* record) { return record->number <= newest; });
    if (Data data = data_of(oldest); !kernel_ || data != fitted_to_) {
      kernel_ = fit(domain_, data);
      fitted_to_ = std::move(data);
    }
    return *kernel_;
  }

  // A running trial is taken to end as predicted, but no better than the best, which leaves nothing to gain beside it.
  void believe_running(const Kernel& kernel, Data& data) const {
    std::vector<Position> running;
    for (const Record* record : history_.running(kMostRunning)) running.push_back(record->position);
    if (running.empty()) return;
    for (const Belief& belief : Process(kernel, data).predict(running))
      data.targets.push_back(std::max(belief.mean, data.targets.front()));
    data.positions.insert(data.positions.end(), running.begin(), running.end());
    data.doubts.resize(data.targets.size());
  }

  Position near(Position position, double radius, Generator& generator) const {
    const double share = std::max(generator.uniform(), 1 / static_cast<double>(position.size()));
    for (size_t axis = 0; axis < position.size(); ++axis) {
      if (generator.uniform() >= share) continue;
      const Axis& along = domain_.axes()[axis];
      if (along.categorical()) {
        if (generator.uniform() < 0.3) position[axis] = generator.uniform();
      } else {
        const double deviation = std::max(radius, 0.5 / static_cast<double>(along.size()));
        position[axis] = std::clamp(position[axis] + deviation * generator.normal(), 0.0, 1.0);
      }
    }
    return position;
  }

  // The nearest position that a trial can have. Continuous axes are left alone, since rounding them is slow.
  void snap(Position& position) const {
    for (size_t axis = 0; axis < position.size(); ++axis) {
      const Axis& along = domain_.axes()[axis];
      if (!along.continuous()) position[axis] = along.position_of(along.value_at(position[axis]));
    }
  }

  // Looks everywhere and around the best trials, then ever closer around the best candidates. It needs no gradient,
  // so it treats all kinds of axis alike.
  std::optional<Point> maximise(const Process& process, Acquisition acquisition, const Data& data,
                                Generator& generator) const {
    constexpr size_t kLeaders = 4;
    constexpr size_t kBatch = 48;
    std::vector<Candidate> leaders;
    const auto consider = [&](std::vector<Position> batch) {
      for (Position& position : batch) snap(position);
      const std::vector<Belief> beliefs = process.predict(batch);
      for (size_t index = 0; index < batch.size(); ++index) {
        const double score = acquisition(beliefs[index], data.targets.front());
        const auto place = std::ranges::find_if(leaders, [&](const Candidate& item) { return item.score <= score; });
        if (place == leaders.end() ? leaders.size() == kLeaders : place->position == batch[index]) continue;
        if (history_.taken(domain_.point_at(batch[index]))) continue;
        leaders.insert(place, {score, std::move(batch[index])});
        if (leaders.size() > kLeaders) leaders.pop_back();
      }
    };

    std::vector<Position> batch(4 * kBatch, Position(domain_.dimensions()));
    for (size_t index = 0; index < batch.size(); ++index) {
      if (index % 2 == 0) {
        for (double& coordinate : batch[index]) coordinate = generator.uniform();
      } else {
        const Position& start = data.positions[generator.below(std::min(kLeaders, data.positions.size()))];
        batch[index] = near(start, 0.3 * std::pow(0.01, generator.uniform()), generator);
      }
    }
    consider(batch);
    if (leaders.empty()) return std::nullopt;
    batch.resize(kBatch);
    for (const double radius : {0.2, 0.1, 0.1, 0.05, 0.03, 0.02, 0.01, 0.003}) {
      for (size_t index = 0; index < kBatch; ++index)
        batch[index] = near(leaders[index % leaders.size()].position, radius, generator);
      consider(batch);
    }
    return domain_.point_at(leaders.front().position);
  }

  const History& history_;
  const Domain& domain_;
  uint64_t seed_;
  double startup_;
  std::vector<Acquisition> acquisitions_;  // They take turns.
  Data fitted_to_;
  std::optional<Kernel> kernel_;
};

}  // namespace

std::unique_ptr<Sampler> make_gp(const SamplerSetup& setup) { return std::make_unique<GpSampler>(setup); }

}  // namespace trainledger::search
