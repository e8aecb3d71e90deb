#pragma once

namespace trainledger::test {

// Set by --regenerate: scenario tests then write their expected output instead of comparing it.
inline bool regenerate = false;

}  // namespace trainledger::test
