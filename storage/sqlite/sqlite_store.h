#pragma once

#include <memory>

#include "storage/store.h"

namespace trainledger::storage {

enum class Access {
  kWrite,   // Creates the store if it is missing, and keeps other writers out.
  kRead,    // Works beside a writer.
  kVerify,  // As kRead, after checking the whole file whatever its size.
};

// A writer checks a store up to this size whole before touching it. A larger one is checked as it is read.
inline constexpr int64_t kFullCheckBytes = int64_t{64} << 20U;

// A store that is in use, from a newer release or damaged is refused, and left as it was.
std::unique_ptr<Store> open_sqlite(const std::string& path, Access access);

// One state of a store, in whatever format it has, into a file that is empty or missing. A writer may be at work.
void copy_sqlite_file(const std::string& from, const std::string& to);

}  // namespace trainledger::storage
