#include "services/search/sampler.h"

// Population-based training (Jaderberg et al. 2017). A generation is a run of consecutive trials, one for each member.
namespace trainledger::search {
namespace {

constexpr double kPerturbation = 0.2;
constexpr double kLeastMove = 0.02;  // In the cube, for a value that a factor leaves as it is.
constexpr uint64_t kParentStreams = uint64_t{1} << 62U;

class PbtSampler : public Sampler {
 public:
  explicit PbtSampler(const SamplerSetup& setup)
      : history_(setup.history),
        seed_(setup.seed),
        members_(std::max<int64_t>(std::llround(setup.method.number("n_population", 5)), 1)),
        truncation_(setup.method.number("truncation_threshold", 0.2)),
        resampling_(setup.method.number("resample_probability", 0)) {}

  std::optional<Point> draw(int64_t number, Generator& generator) override {
    if (std::ranges::any_of(previous_generation(number), &Record::running)) return std::nullopt;
    const int64_t parent = parent_of(number);
    if (parent == 0) return sobol_point(history_.domain(), seed_, number);
    Point point = history_.own().at(parent).point;
    if (parent == number - members_) return point;
    for (size_t axis = 0; axis < point.size(); ++axis)
      point[axis] = explore(history_.domain().axes()[axis], point[axis], generator);
    return point;
  }

  // A member goes on from its own last trial, unless that was among the worst or did not complete.
  int64_t parent_of(int64_t number) const override {
    Records ranked = previous_generation(number);
    std::ranges::sort(ranked, better);
    const auto complete = static_cast<size_t>(std::ranges::count_if(ranked, &Record::complete));
    if (complete == 0) return 0;
    const auto share = static_cast<size_t>(std::ceil(truncation_ * static_cast<double>(members_)));
    const size_t replaced = std::min(share, ranked.size() / 2);
    const auto rank =
        static_cast<size_t>(std::ranges::find(ranked, number - members_, &Record::number) - ranked.begin());
    if (rank < std::min(complete, ranked.size() - replaced)) return number - members_;
    Generator chance(seed_, kParentStreams + static_cast<uint64_t>(number));
    return ranked[chance.below(std::clamp<size_t>(replaced, 1, complete))]->number;
  }

 private:
  Records previous_generation(int64_t number) const {
    const int64_t first = (number - 1) / members_ * members_ + 1;
    Records records;
    for (auto item = history_.own().lower_bound(first - members_); item != history_.own().lower_bound(first); ++item)
      records.push_back(&item->second);
    return records;
  }

  double explore(const Axis& axis, double value, Generator& generator) const {
    if (axis.categorical() || generator.uniform() < resampling_) return axis.value_at(generator.uniform());
    const double way = generator.below(2) == 0 ? -1 : 1;
    const double scaled =
        axis.has_choices() ? value : axis.value_at(axis.position_of(value * (1 + way * kPerturbation)));
    return scaled != value ? scaled
                           : axis.value_at(axis.position_of(value) + way * std::max(axis.width_of(value), kLeastMove));
  }

  const History& history_;
  uint64_t seed_;
  int64_t members_;
  double truncation_;
  double resampling_;
};

}  // namespace

std::unique_ptr<Sampler> make_pbt(const SamplerSetup& setup) { return std::make_unique<PbtSampler>(setup); }

}  // namespace trainledger::search
