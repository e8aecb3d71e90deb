#pragma once

#include "storage/sqlite/sqlite_store.h"

namespace trainledger::storage {

// With kWrite the tables are made or migrated, and the store takes appends once its `leadership` says so.
std::unique_ptr<Store> open_postgres(const std::string& url, Access access);

// Lets `fill` write to an empty store that no service uses, in one transaction.
void fill_postgres(const std::string& url, const std::function<void(Store&)>& fill);

}  // namespace trainledger::storage
