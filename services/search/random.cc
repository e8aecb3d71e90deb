#include "services/search/sampler.h"

namespace trainledger::search {
namespace {

constexpr int kTries = 32;

class RandomSampler : public Sampler {
 public:
  explicit RandomSampler(const History& history) : history_(history) {}

  std::optional<Point> draw(int64_t /*number*/, Generator& generator) override {
    return random_point(history_, generator);
  }

 private:
  const History& history_;
};

}  // namespace

std::optional<Point> random_point(const History& history, Generator& generator) {
  const Domain& domain = history.domain();
  Position position(domain.dimensions());
  for (int attempt = 0; attempt < kTries; ++attempt) {
    for (double& coordinate : position) coordinate = generator.uniform();
    if (Point point = domain.point_at(position); !history.taken(point)) return point;
  }
  // The likely points are gone. Jump about among all of them, and then walk, which is sure to find the last one.
  for (int attempt = 0; attempt < kTries; ++attempt) {
    if (Point point = domain.nth(generator.below(domain.size())); !history.taken(point)) return point;
  }
  uint64_t index = generator.below(domain.size());
  for (uint64_t left = domain.size(); left > 0; --left, index = (index + 1) % domain.size()) {
    if (Point point = domain.nth(index); !history.taken(point)) return point;
  }
  return std::nullopt;
}

std::unique_ptr<Sampler> make_random(const SamplerSetup& setup) {
  return std::make_unique<RandomSampler>(setup.history);
}

}  // namespace trainledger::search
