#pragma once

#include "services/search/generator.h"
#include "services/search/history.h"

namespace trainledger::search {

// To add one, write its file and give it a row in samplers.cc.
class Sampler {
 public:
  virtual ~Sampler() = default;

  // The domain has an axis and a free point. Nothing, or a point that is taken, leaves the choice to chance.
  virtual std::optional<Point> draw(int64_t number, Generator& generator) = 0;

  virtual int64_t parent_of(int64_t /*number*/) const { return 0; }

  // For a sampler that keeps work between draws: this trial's record changed, or with 0, an earlier study's.
  virtual void changed(int64_t /*number*/) {}
};

struct SamplerSetup {
  const History& history;  // It outlives the sampler.
  const Method& method;
  uint64_t seed;
};

struct SamplerKind {
  std::string_view name;
  std::unique_ptr<Sampler> (*make)(const SamplerSetup&);
  // For a sampler that draws from only a part of the space.
  void (*narrow)(Space&, const Method&) = nullptr;
  // Its points may be taken, and nothing means that it waits for trials to finish.
  bool repeats = false;
};

// An unknown name gives random search.
const SamplerKind& sampler_kind(std::string_view name);

// A free point by chance; nothing if there is none.
std::optional<Point> random_point(const History& history, Generator& generator);

// The trial's point of the seed's scrambled Sobol sequence. Samplers that need data start with these.
Point sobol_point(const Domain& domain, uint64_t seed, int64_t number);

}  // namespace trainledger::search
