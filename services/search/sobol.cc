#include <boost/random/sobol.hpp>

#include "services/search/sampler.h"

namespace trainledger::search {
namespace {

constexpr int kBits = 32;
using Engine = boost::random::sobol_engine<uint32_t, kBits>;

// Owen's scrambling: whether a bit flips depends on the bits above it, which keeps the points evenly spread.
double scramble(uint32_t word, uint64_t key) {
  uint64_t path = 1;
  uint32_t flips = 0;
  for (int bit = kBits - 1; bit >= 0; --bit) {
    flips |= static_cast<uint32_t>(Generator(key, path).bits() & 1) << bit;
    path = path << 1 | (word >> bit & 1);
  }
  return std::ldexp(word ^ flips, -kBits);
}

class SobolSampler : public Sampler {
 public:
  explicit SobolSampler(const SamplerSetup& setup) : domain_(setup.history.domain()), seed_(setup.seed) {}

  std::optional<Point> draw(int64_t number, Generator& /*generator*/) override {
    return sobol_point(domain_, seed_, number);
  }

 private:
  const Domain& domain_;
  uint64_t seed_;
};

}  // namespace

Point sobol_point(const Domain& domain, uint64_t seed, int64_t number) {
  Position position(domain.dimensions());
  std::vector<uint32_t> words(std::min<size_t>(position.size(), boost::random::default_sobol_table::max_dimension));
  // The sequence starts with zeros, which Boost's engine leaves out.
  if (const auto index = static_cast<uint32_t>(number - 1) % (uint32_t{1} << (kBits - 1)); index > 0) {
    Engine engine(words.size());
    engine.seed(index - 1);
    engine.generate(words.begin(), words.end());
  }
  Generator keys(seed, 0);
  for (size_t axis = 0; axis < position.size(); ++axis)
    position[axis] = scramble(words[axis % words.size()], keys.bits());
  return domain.point_at(position);
}

std::unique_ptr<Sampler> make_sobol(const SamplerSetup& setup) { return std::make_unique<SobolSampler>(setup); }

}  // namespace trainledger::search
