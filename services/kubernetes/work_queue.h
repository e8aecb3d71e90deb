#pragma once

#include "services/system/work_queue.h"

namespace trainledger::kubernetes {

using system::WorkQueue;

}  // namespace trainledger::kubernetes
