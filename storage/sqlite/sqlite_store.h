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

}  // namespace trainledger::storage
