#include "services/search/sampler.h"

namespace trainledger::search {
namespace {

// The first point, in the domain's order, that is not taken.
class GridSampler : public Sampler {
 public:
  explicit GridSampler(const History& history) : history_(history) {}

  std::optional<Point> draw(int64_t /*number*/, Generator& /*generator*/) override {
    const Domain& domain = history_.domain();
    if (std::ranges::any_of(domain.axes(), &Axis::continuous)) return std::nullopt;
    if (releases_ != history_.releases()) next_ = 0;
    releases_ = history_.releases();
    for (; next_ < domain.size(); ++next_) {
      if (Point point = domain.nth(next_); !history_.taken(point)) return point;
    }
    return std::nullopt;
  }

 private:
  const History& history_;
  uint64_t next_ = 0;  // All before it are taken.
  uint64_t releases_ = 0;
};

}  // namespace

std::unique_ptr<Sampler> make_grid(const SamplerSetup& setup) { return std::make_unique<GridSampler>(setup.history); }

}  // namespace trainledger::search
