#pragma once

#include <string_view>

namespace trainledger::output {

// Where a long line can be cut so that each part is masked as the whole would be: not within a secret or its name.
size_t safe_cut(std::string_view line);

}  // namespace trainledger::output
