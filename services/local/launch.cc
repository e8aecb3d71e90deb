#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "services/codec/codec.h"
#include "services/json/json.h"
#include "services/local/processes.h"
#include "services/local/supervisor.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/system/command.h"

// The service's side of supervisor.h.
namespace trainledger::local {
namespace {

// Marks every process of a run, so that they can be found if their supervisor is killed.
constexpr const char* kRunVariable = "TRAINLEDGER_RUN";

// CBOR, because a Secret's value need not be UTF-8.
std::string encode(const Launch& what) {
  Json environment = what.environment;
  environment[kRunVariable] = what.run_directory;
  std::string bytes;
  Json::to_cbor({{"run", what.run_directory},
                 {"output", what.output_directory},
                 {"stop", what.stop_file},
                 {"cwd", what.working_directory},
                 {"command", what.command},
                 {"program", what.program},
                 {"environment", environment},
                 {"grace", what.grace},
                 {"marksRanks", what.marks_ranks},
                 {"needsLoopback", what.needs_loopback},
                 {"isSampled", what.is_sampled},
                 {"usesJax", what.uses_jax},
                 {"watchesForHangs", what.watches_for_hangs},
                 {"ownDirectories", what.own_directories},
                 {"sharedDirectories", what.shared_directories},
                 {"scalars", what.scalars_directory},
                 {"limits", what.limits},
                 {"code", what.code}},
                bytes);
  return bytes;
}

std::optional<Exit> read_exit(const system::Path& run_directory) {
  const auto content = system::read_file(run_directory / "exit");
  return content ? std::optional(codec::decode<Exit>(*content)) : std::nullopt;
}

}  // namespace

void launch(const Launch& what) {
  system::make_private_directory(what.run_directory);
  system::make_private_directory(what.output_directory);
  // In memory, so that the values of Secrets are in no file and no command line.
  const system::File input(::memfd_create("launch", MFD_CLOEXEC));
  if (!input || !input.write(encode(what)) || ::lseek(input.get(), 0, SEEK_SET) != 0) {
    throw Error(Code::kUnavailable, fmt::format("cannot prepare a process: {}", std::strerror(errno)));
  }

  const system::File nowhere("/dev/null", O_WRONLY);
  // The run's directory is there for whoever reads `ps`.
  const pid_t pid = system::spawn_self({kSupervisorName, what.run_directory}, system::environment(),
                                       {input.get(), nowhere.get(), nowhere.get()});
  // It forks and exits as soon as it is loaded.
  std::thread([pid] { ::waitpid(pid, nullptr, 0); }).detach();
}

void ask_for_stacks(const system::Path& run_directory) {
  system::File(run_directory / "stacks", O_WRONLY | O_CREAT).write("");
}

RunState inspect_run(const system::Path& run_directory, Millis now) {
  RunState state{.started_at = parse_integer(system::read_file(run_directory / "started").value_or("")).value_or(0)};
  if (state.started_at == 0) return state;
  const system::File lock(run_directory / "lock", O_RDWR);
  const bool supervised = lock ? ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 : errno != ENOENT;
  state.exit = read_exit(run_directory);
  if (!state.exit && supervised)
    state.frozen_since = parse_integer(system::read_file(run_directory / "frozen").value_or("")).value_or(0);
  if (state.exit || supervised) return state;

  for (const pid_t pid : processes_with(fmt::format("{}={}", kRunVariable, run_directory.string())))
    ::kill(pid, SIGKILL);
  state.exit = {128 + SIGKILL, "ContainerStatusUnknown", "its supervisor was killed, or the machine restarted",
                state.started_at, now};
  return state;
}

}  // namespace trainledger::local
