#include "services/system/command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "services/model/error.h"
#include "services/system/files.h"

namespace trainledger::system {
namespace {

constexpr size_t kMaxOutputBytes = size_t{1} << 20U;
constexpr Millis kPoll = 5;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

std::vector<std::string> assignments_of(const std::map<std::string, std::string>& environment) {
  std::vector<std::string> assignments;
  assignments.reserve(environment.size());
  for (const auto& [name, value] : environment) assignments.push_back(name + "=" + value);
  return assignments;
}

// A wheel's. It is noted at the start, since an upgrade moves the running program away from it.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): only if there is no memory at all.
const Path kOwnLibraries = [] {
  std::error_code unknown;
  return std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path().parent_path() / "lib/trainledger";
}();

}  // namespace

pid_t spawn_self(std::vector<std::string> arguments, std::map<std::string, std::string> environment,
                 const std::array<int, 3>& standard_files) {
  if (std::error_code unknown;
      std::filesystem::exists(kOwnLibraries, unknown) &&
      !std::filesystem::equivalent("/proc/self/exe", kOwnLibraries / "../../bin/trainledger", unknown))
    environment["LD_LIBRARY_PATH"] = kOwnLibraries;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&files, standard_files.at(i), i);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
  auto variables = assignments_of(environment);
  pid_t pid = 0;
  const int failure = posix_spawn(&pid, "/proc/self/exe", &files, &attributes, pointers_to(arguments).data(),
                                  pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0) throw Error(Code::kUnavailable, fmt::format("cannot start a process: {}", std::strerror(failure)));
  return pid;
}

std::string output_of(std::vector<std::string> command, const std::map<std::string, std::string>& environment,
                      Millis timeout) {
  auto all = environment;
  all.merge(system::environment());
  auto variables = assignments_of(all);

  const File output(::memfd_create("output", MFD_CLOEXEC));
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  pid_t pid = 0;
  const int failure = posix_spawnp(&pid, command.at(0).c_str(), &files, nullptr, pointers_to(command).data(),
                                   pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0)
    throw Error(Code::kUnavailable, fmt::format("cannot run {}: {}", command[0], std::strerror(failure)));

  int status = 0;
  Millis waited = 0;
  for (; ::waitpid(pid, &status, WNOHANG) == 0; waited += kPoll) {
    if (waited >= timeout) ::kill(pid, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(kPoll));
  }
  if (status != 0)
    throw Error(Code::kUnavailable,
                fmt::format("{} {}", command[0], waited >= timeout ? "did not finish in time" : "failed"));
  ::lseek(output.get(), 0, SEEK_SET);
  return output.read(kMaxOutputBytes).value_or("");
}

}  // namespace trainledger::system
