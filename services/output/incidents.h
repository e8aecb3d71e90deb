#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The tracebacks and aborts in a failed container's last output.
namespace trainledger::output {

// An exception with its message, or a line with which a program aborts.
struct Complaint {
  std::vector<std::string> lines;  // The first is the one to show.
  std::string place;               // The user's own file and line, if a frame has them.
};

struct Incident {
  enum Kind {
    kTraceback,
    kAbort,     // Of native code, a shell or a parser of arguments.
    kLauncher,  // The traceback with which a launcher only says that a worker failed.
    kAside      // Of a thread, a destructor or an exit handler, which ends no process.
  };
  Kind kind = kTraceback;
  std::optional<int64_t> rank;
  std::vector<Complaint> chain;  // The last was raised last.
  bool reached_top = false;      // Its first frame is the program's own top level, as when nothing caught it.
  int64_t progress_after = 0;    // How many lines of training its process printed afterwards.
};

struct Ending {
  std::vector<Incident> incidents;
  std::vector<std::string> last_lines;  // Since the last line of training, without a launcher's.
  std::string signal;                   // What a launcher says of a worker that a signal ended.
  bool has_launcher = false;
};

Ending ending_of(std::string_view output);

}  // namespace trainledger::output
