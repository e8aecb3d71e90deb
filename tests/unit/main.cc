#include "tests/unit/main.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  trainledger::test::regenerate = argc > 1 && std::string_view(argv[1]) == "--regenerate";
  // Property tests try the same cases every time, unless RC_PARAMS asks for others.
  ::setenv("RC_PARAMS", "seed=1 max_success=100", /*overwrite=*/0);
  return RUN_ALL_TESTS();
}
