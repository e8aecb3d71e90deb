#pragma once

#include <set>
#include "storage/output.h"
#include "storage/sql/connection.h"

namespace trainledger::storage::sql {

// Adds to the table of output, and holds it to its budgets.
class OutputWriting {
 public:
  void append(Connection& db, const OutputPiece& piece);

 private:
  // Since the jobs' budgets were last checked, and since the store's was. A new process begins by checking.
  std::set<int64_t> grown_;
  int64_t bytes_since_jobs_ = INT32_MAX;
  int64_t bytes_since_store_ = INT32_MAX;
};

void delete_output(Connection& db, const std::string& stream);

}  // namespace trainledger::storage::sql
