#include "services/kinds/kinds.h"

namespace trainledger {

extern const Kind kExperimentKind{names::kExperiment, names::kKatibApi, Family::kStudy};
extern const Kind kOptimizationJobKind{names::kOptimizationJob, names::kTrainerApi, Family::kStudy};

}  // namespace trainledger
