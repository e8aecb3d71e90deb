#pragma once

#include <string>
#include <vector>
#include "services/model/time.h"

namespace trainledger::test {

struct HealthyTime {
  int64_t jobs = 0;
  int64_t evaluations = 0;
  std::vector<std::string> alarms;
  // At each hour of each job: after how long a hang would then have been called.
  std::vector<Millis> times_to_call_a_hang;
};

// Jobs that never fail, one after another for this long: of minutes to weeks, with slow first steps, evaluations of
// up to 20 minutes, checkpoints and irregular logging.
HealthyTime run_healthy_jobs(Millis duration, uint64_t seed);

}  // namespace trainledger::test
