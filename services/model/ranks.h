#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The processes of one pod share its output. PyTorch tells their lines apart by a mark: "[rank1]: ".
namespace trainledger {

std::optional<int64_t> take_rank_mark(std::string_view& line);
// Also torchrun's "[default1]:", which gives a local rank, and Open MPI's "[1,3]<stdout>:".
std::optional<int64_t> take_any_rank_mark(std::string_view& line);

// With its ending. A carriage return ends a line too, as in a progress bar.
std::string_view take_line(std::string_view& output);

// The lines that bear this rank's mark, and with `unmarked` those that bear none.
std::string lines_of_rank(std::string_view output, int64_t rank, bool unmarked);

}  // namespace trainledger
