#include "services/reduce/job.h"

namespace trainledger::reduce {

std::string save(const Job& job) { return dump(job); }

Job restore(std::string_view snapshot) { return parse_json(snapshot, "a snapshot").get<Job>(); }

}  // namespace trainledger::reduce
