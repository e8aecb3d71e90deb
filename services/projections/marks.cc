#include "services/projections/marks.h"

#include "services/model/strings.h"
#include "services/reduce/job.h"

namespace trainledger::projections {

StringMap table_marks(const std::vector<std::string>& metric_labels) {
  const std::string version = std::to_string(reduce::kReducerVersion);
  return {{kTablesCursor, version}, {kTalliesCursor, version + " " + join(metric_labels, ",")}};
}

bool has_current_tables(const storage::Store& store) {
  return store.head().position == 0 || store.cursors()[kTablesCursor] == table_marks({})[kTablesCursor];
}

}  // namespace trainledger::projections
