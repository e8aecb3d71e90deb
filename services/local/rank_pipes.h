#pragma once

#include <poll.h>

#include <map>
#include <vector>

#include "services/local/output.h"

namespace trainledger::local {

// Gives each of torchrun's processes a pipe of its own, and marks its lines as PyTorch does: "[rank1]: ".
// torchrun starts them through $PYTHON_EXEC, which is set to a script that connects the pipe.
class RankPipes {
 public:
  explicit RankPipes(system::Path directory);

  // The value for $PYTHON_EXEC; empty if the script cannot be run from where it is.
  std::string launcher() const;

  void add_to(std::vector<pollfd>& sources) const;

  // Copies whole lines; with `finished`, all that is left. False if there was nothing to read.
  bool copy(OutputWriter& writer, bool finished);

 private:
  struct Pipe {
    system::File file;
    std::string unfinished_line;
  };

  system::Path directory_;
  std::map<int64_t, Pipe> pipes_;  // By rank.
};

}  // namespace trainledger::local
