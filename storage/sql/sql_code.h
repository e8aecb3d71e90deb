#pragma once

#include "storage/code.h"
#include "storage/sql/connection.h"

namespace trainledger::storage::sql {

void change_code(Connection& db, const CodeChange& change);

}  // namespace trainledger::storage::sql
