#include <array>

#include "services/search/sampler.h"

namespace trainledger::search {

using MakeSampler = std::unique_ptr<Sampler>(const SamplerSetup&);

// Each is in the file of its name.
MakeSampler make_random, make_grid, make_sobol, make_tpe, make_gp, make_cmaes, make_hyperband, make_pbt;
void narrow_to_rungs(Space& space, const Method& method);

const SamplerKind& sampler_kind(std::string_view name) {
  static constexpr std::array kKinds = {
      SamplerKind{"random", make_random},
      SamplerKind{"grid", make_grid},
      SamplerKind{"sobol", make_sobol},
      SamplerKind{"tpe", make_tpe},
      SamplerKind{"gp", make_gp},
      SamplerKind{"cmaes", make_cmaes},
      SamplerKind{"hyperband", make_hyperband, narrow_to_rungs},
      SamplerKind{.name = "pbt", .make = make_pbt, .repeats = true},
  };
  const auto* found = std::ranges::find(kKinds, name, &SamplerKind::name);
  return found == kKinds.end() ? kKinds.front() : *found;
}

}  // namespace trainledger::search
