#pragma once

#include "services/json/json.h"
#include "services/model/pod.h"
#include "services/system/files.h"

// Each run of a container has a supervisor: a detached copy of this program that outlives the service.
// The two share only files. In the run's directory the supervisor holds `lock`, and writes `started`, then `exit`;
// and `frozen` while one of its processes is stopped. The service writes `stacks` to ask for them.
namespace trainledger::local {

// The program acts as a supervisor when it is started under this name.
inline constexpr const char* kSupervisorName = "tl-supervisor";
// Beside a pod's stop file, this ends its grace period.
inline constexpr const char* kKillFile = "kill";

// The reason of an exit that was not the service's doing: the supervisor was told to end, as at a shutdown.
inline constexpr const char* kTerminated = "Terminated";

struct Launch {
  std::string run_directory;
  std::string output_directory;
  std::string stop_file;  // Once it exists: SIGTERM to every descendant, and SIGKILL after the grace period.
  std::string working_directory;
  std::vector<std::string> command;
  std::string program;  // The command's first word as it was written: once expanded, it may hold a Secret's value.
  StringMap environment;
  Millis grace = 0;
  bool marks_ranks = false;     // torchrun may start several processes, whose lines must be told apart.
  bool needs_loopback = false;  // Its framework would listen on every interface.
  bool is_sampled = false;      // The service reads the output, and drops old parts itself.
  bool uses_jax = false;
  bool watches_for_hangs = false;  // It then tells of stopped processes, and can have Python print its stacks.
  // Where TensorBoard's event files are looked for, and where their scalars go. Others may write to a shared directory.
  std::vector<std::string> own_directories, shared_directories;
  std::string scalars_directory;
  Json limits;  // Those of the process that submitted the job, if they are known.
  Json code;    // What is unpacked into the working directory first, and from where; else null.
};

// Starts a supervisor. However often this is called for one run directory, the command runs once.
void launch(const Launch& what);

struct RunState {
  Millis started_at = 0;  // 0 until a supervisor has taken the run.
  std::optional<Exit> exit;
  Millis frozen_since = 0;
};

// A run whose supervisor died ends here, as ContainerStatusUnknown, and what it left behind is killed.
RunState inspect_run(const system::Path& run_directory, Millis now);

// Has each Python process of the run print its stacks, once.
void ask_for_stacks(const system::Path& run_directory);

// The supervisor's main function. It reads its Launch from standard input.
int supervise();

}  // namespace trainledger::local
