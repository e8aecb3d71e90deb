#include "services/kinds/kinds.h"

namespace trainledger {

extern const Kind kTrainJobKind{names::kTrainJob, names::kTrainerApi, Family::kTrainJob};

}  // namespace trainledger
