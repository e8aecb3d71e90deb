#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <bit>

#include "services/search/sampler.h"

// CMA-ES, with the constants of Hansen's tutorial (2016) and a Cholesky factor for the root of the covariance (Krause
// et al. 2016). A generation is a run of consecutive trials. It learns from the places where they really were, as from
// injected solutions (Hansen 2011), so rounded, chosen and late trials need no special care.
namespace trainledger::search {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kNarrowest = 1e-5;  // Of a range. Draws are rounded not far below this.
constexpr size_t kLargestPopulation = 512;

struct Layout {
  std::vector<size_t> numeric;
  std::vector<size_t> categorical;
};

// One run, from a start to where it stalls.
class Evolution {
 public:
  Evolution(const Domain& domain, const Layout& layout, const Position& start, double sigma, size_t population)
      : domain_(&domain),
        layout_(&layout),
        size_(std::ssize(layout.numeric)),
        population_(population),
        sigma_(sigma),
        mean_(numeric_part(start)),
        sigma_path_(VectorXd::Zero(size_)),
        shape_path_(VectorXd::Zero(size_)),
        shape_(MatrixXd::Identity(size_, size_)),
        root_(shape_) {
    for (const size_t axis : layout.categorical) {
      const size_t choices = domain.axes()[axis].size();
      chances_.emplace_back(choices, 1 / static_cast<double>(choices));
    }
  }

  size_t population() const { return population_; }

  bool stalled() const {
    const size_t patience = 10 + 30 * domain_->dimensions() / population_;
    return fruitless_ > patience || (size_ > 0 && sigma_ <= kNarrowest);
  }

  // `boost` widens the search, for when the likely points are taken.
  Position sample(Generator& generator, double boost) const {
    VectorXd step = VectorXd::Zero(size_);
    for (Index column = 0; column < size_; ++column) step += generator.normal() * root_.col(column);
    Position position(domain_->dimensions());
    for (Index index = 0; index < size_; ++index) {
      const size_t axis = layout_->numeric[index];
      const Axis& along = domain_->axes()[axis];
      double coordinate = mean_(index) + boost * sigma_ * step(index);
      // A stepped axis would freeze once the deviation is far below a step.
      const double width = along.width_of(along.value_at(mean_(index)));
      if (sigma_ * std::sqrt(shape_(index, index)) < width / 4) coordinate += boost * width / 4 * generator.normal();
      position[axis] = std::abs(std::remainder(coordinate, 2.0));  // Mirrored at the bounds.
    }
    for (size_t index = 0; index < chances_.size(); ++index) {
      const size_t axis = layout_->categorical[index];
      const bool stray = generator.uniform() < 0.25 * boost / static_cast<double>(chances_.size() + 1);
      const double share = generator.uniform();
      position[axis] =
          stray ? share : domain_->axes()[axis].position_of(static_cast<double>(pick(chances_[index], share)));
    }
    return position;
  }

  // The finished trials of a generation, best first.
  void learn(const Records& ranked) {
    std::vector<double> weights;
    const size_t parents = ranked.size() / 2;
    for (size_t rank = 0; rank < parents && !ranked[rank]->failed(); ++rank)
      weights.push_back(std::log((static_cast<double>(parents) + 0.5) / static_cast<double>(rank + 1)));
    if (weights.empty()) {
      // With only failures here, look further afield.
      if (parents > 0) sigma_ = std::min(1.5 * sigma_, 0.5);
      return;
    }
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight /= sum;

    fruitless_ = ranked.front()->standing < best_ ? 0 : fruitless_ + 1;
    best_ = std::min(best_, ranked.front()->standing);
    learn_choices(ranked, weights);
    if (size_ > 0) learn_numbers(ranked, weights);
  }

 private:
  VectorXd numeric_part(const Position& position) const {
    VectorXd part(size_);
    for (Index index = 0; index < size_; ++index) part(index) = position[layout_->numeric[index]];
    return part;
  }

  // Each categorical axis has chances of its own, which move towards the parents' choices.
  void learn_choices(const Records& ranked, const std::vector<double>& weights) {
    constexpr double kRate = 0.3;
    for (size_t index = 0; index < chances_.size(); ++index) {
      for (double& chance : chances_[index]) chance *= 1 - kRate;
      for (size_t rank = 0; rank < weights.size(); ++rank)
        chances_[index][static_cast<size_t>(ranked[rank]->point[layout_->categorical[index]])] += kRate * weights[rank];
    }
  }

  void learn_numbers(const Records& ranked, const std::vector<double>& weights) {
    const auto n = static_cast<double>(size_);
    const double mass = 1 / std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
    const double sigma_rate = (mass + 2) / (n + mass + 5);
    const double damping = 1 + sigma_rate + 2 * std::max(0.0, std::sqrt((mass - 1) / (n + 1)) - 1);
    const double path_rate = (4 + mass / n) / (n + 4 + 2 * mass / n);
    const double rank_one_rate = 2 / ((n + 1.3) * (n + 1.3) + mass);
    const double parents_rate = std::min(1 - rank_one_rate, 2 * (mass - 1.75 + 1 / mass) / ((n + 2) * (n + 2) + mass));
    const double usual_length = std::sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n));
    const double longest = std::sqrt(n) + 2 * n / (n + 2);

    shape_ *= 1 - rank_one_rate - parents_rate;
    VectorXd shift = VectorXd::Zero(size_);
    VectorXd white_shift = VectorXd::Zero(size_);
    for (size_t rank = 0; rank < weights.size(); ++rank) {
      VectorXd step = (numeric_part(ranked[rank]->position) - mean_) / sigma_;
      const VectorXd white = root_.triangularView<Eigen::Lower>().solve(step);
      const double cut = longest / std::max(white.norm(), longest);
      step *= cut;
      shift += weights[rank] * step;
      white_shift += weights[rank] * cut * white;
      add_to_shape(step, parents_rate * weights[rank]);
    }
    mean_ += sigma_ * shift;
    sigma_path_ = (1 - sigma_rate) * sigma_path_ + std::sqrt(sigma_rate * (2 - sigma_rate) * mass) * white_shift;
    const double pace = sigma_path_.norm() / usual_length;
    shape_path_ *= 1 - path_rate;
    if (pace < 1.4 + 2 / (n + 1)) shape_path_ += std::sqrt(path_rate * (2 - path_rate) * mass) * shift;
    add_to_shape(shape_path_, rank_one_rate);
    sigma_ *= std::exp(std::min(1.0, sigma_rate / damping * (pace - 1)));
    factorise();
  }

  void add_to_shape(const VectorXd& direction, double weight) {
    for (Index column = 0; column < size_; ++column) shape_.col(column) += weight * direction(column) * direction;
  }

  // Moves the scale into sigma, which is then the largest deviation along an axis, and keeps the shape regular.
  void factorise() {
    const double scale = std::max(shape_.diagonal().maxCoeff(), 1e-12);
    shape_ /= scale;
    shape_path_ /= std::sqrt(scale);
    sigma_ = std::clamp(sigma_ * std::sqrt(scale), kNarrowest, 0.5);
    shape_.diagonal().array() += 1e-12;
    root_ = Eigen::LLT<MatrixXd>(shape_).matrixL();
  }

  const Domain* domain_;
  const Layout* layout_;
  Index size_;
  size_t population_;
  double sigma_;
  VectorXd mean_;
  VectorXd sigma_path_;
  VectorXd shape_path_;
  MatrixXd shape_;
  MatrixXd root_;
  std::vector<std::vector<double>> chances_;
  Standing best_{Trial::State::kFailed};
  size_t fruitless_ = 0;  // Generations since the best.
};

class CmaesSampler : public Sampler {
 public:
  explicit CmaesSampler(const SamplerSetup& setup)
      : history_(setup.history),
        domain_(history_.domain()),
        seed_(setup.seed),
        sigma_(std::clamp(setup.method.number("sigma", 0.2), kNarrowest, 0.5)),
        population_(4 + static_cast<size_t>(3 * std::log(std::max(static_cast<double>(domain_.dimensions()), 2.0)))) {
    if (const auto found = setup.method.settings.find("restart_strategy"); found != setup.method.settings.end())
      restarts_ = found->second;
    for (size_t axis = 0; axis < domain_.dimensions(); ++axis)
      (domain_.axes()[axis].categorical() ? layout_.categorical : layout_.numeric).push_back(axis);
  }

  std::optional<Point> draw(int64_t /*number*/, Generator& generator) override {
    catch_up();
    for (int attempt = 0; attempt < 40; ++attempt) {
      const double boost = std::pow(1.3, std::max(attempt - 4, 0));
      Point point = domain_.point_at(stages_.back().evolution.sample(generator, boost));
      if (!history_.taken(point)) return point;
    }
    return std::nullopt;
  }

  void changed(int64_t number) override {
    while (!stages_.empty() && stages_.back().last_trial >= number) stages_.pop_back();
  }

 private:
  // All that follows from the trials up to one.
  struct Stage {
    Evolution evolution;
    size_t large_population;
    int64_t last_trial = 0;
    size_t generation = 0;
    bool small_run = false;
    int64_t large_lead = 0;  // Trials in BIPOP's large runs, less those in its small ones.
  };

  Stage first_stage() const {
    const auto usable = history_.usable();
    const auto earlier = std::ranges::find(usable, 0, &Record::number);
    const bool warm = earlier != usable.end();
    const Position start = warm ? (*earlier)->position : Position(domain_.dimensions(), 0.5);
    return {Evolution(domain_, layout_, start, warm ? sigma_ / 2 : sigma_, population_), population_};
  }

  // IPOP doubles the population. BIPOP (Hansen 2009) spends as many trials again on small, narrow runs.
  void restart(Stage& stage) const {
    Generator generator(~seed_, stage.generation);
    Position start(domain_.dimensions());
    for (double& coordinate : start) coordinate = generator.uniform();
    stage.small_run = restarts_ == "bipop" && stage.large_lead > 0;
    if (!stage.small_run) {
      stage.large_population = std::min(2 * stage.large_population, kLargestPopulation);
      stage.evolution = Evolution(domain_, layout_, start, sigma_, stage.large_population);
      return;
    }
    const auto least = static_cast<double>(population_);
    const double room = std::max(static_cast<double>(stage.large_population) / (2 * least), 1.0);
    const auto population = static_cast<size_t>(least * std::pow(room, std::pow(generator.uniform(), 2)));
    stage.evolution = Evolution(domain_, layout_, start, sigma_ * std::pow(0.01, generator.uniform()), population);
  }

  // Nothing until the generation's last trial has been drawn. It is learnt again when one that is running ends.
  std::optional<Stage> next_stage(const Stage& stage) const {
    Records finished;
    int64_t last_trial = 0;
    auto item = history_.own().upper_bound(stage.last_trial);
    for (size_t member = 0; member < stage.evolution.population(); ++member, ++item) {
      if (item == history_.own().end()) return std::nullopt;
      last_trial = item->first;
      if (!item->second.running()) finished.push_back(&item->second);
    }
    std::ranges::sort(finished, better);
    Stage next = stage;
    next.last_trial = last_trial;
    next.generation += 1;
    next.large_lead += static_cast<int64_t>(stage.evolution.population()) * (stage.small_run ? -1 : 1);
    next.evolution.learn(finished);
    if ((restarts_ == "ipop" || restarts_ == "bipop") && next.evolution.stalled()) restart(next);
    return next;
  }

  void catch_up() {
    if (stages_.empty()) stages_.push_back(first_stage());
    while (std::optional<Stage> next = next_stage(stages_.back())) {
      const size_t newest = next->generation;
      stages_.push_back(std::move(*next));
      // Late updates are mostly of recent trials, so the older the stages, the fewer are kept to go back to.
      std::erase_if(stages_, [&](const Stage& stage) {
        return stage.generation % std::bit_floor((newest - stage.generation) / 4 + 1) != 0;
      });
    }
  }

  const History& history_;
  const Domain& domain_;
  uint64_t seed_;
  double sigma_;
  size_t population_;
  std::string restarts_;
  Layout layout_;
  std::vector<Stage> stages_;
};

}  // namespace

std::unique_ptr<Sampler> make_cmaes(const SamplerSetup& setup) { return std::make_unique<CmaesSampler>(setup); }

}  // namespace trainledger::search
