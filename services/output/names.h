#pragma once

#include <array>
#include <map>
#include <optional>
#include "services/output/vocabulary.h"

namespace trainledger::output {

// A name, and what a process has printed under it so far.
struct Name : Meaning {
  bool used = false;   // It has given a point or a setting.
  bool curve = false;  // It has given a point.

  float unit = 0;  // That of its first value.

  // The first value of what may be a setting, until another shows that it is a curve.
  std::string held;
  std::optional<int64_t> held_step;
  bool held_in_place = false;
  uint64_t held_wording = 0;  // Of its line: the same name in another sentence is no repeat.

  std::optional<int64_t> last_step, last_held_out_step;
  std::string shown;      // In a bar,
  int64_t shown_in = -1;  // as of this redraw.
};

// The meanings that have been worked out, since a trainer prints the same few names again and again.
class Names {
 public:
  // It lasts until `trim`.
  Name& find(std::string_view words, Naming naming);
  // Forgets those that have given nothing, if they are many.
  void trim();

 private:
  std::array<std::map<std::string, Name, std::less<>>, 3> known_;  // By Naming.
  size_t added_ = 0;
};

}  // namespace trainledger::output
