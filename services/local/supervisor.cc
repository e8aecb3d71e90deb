#include "services/local/supervisor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "services/code/unpack.h"
#include "services/codec/codec.h"
#include "services/engine/clock.h"
#include "services/json/json.h"
#include "services/local/hang_watch.h"
#include "services/local/output.h"
#include "services/local/preload.h"
#include "services/local/processes.h"
#include "services/local/rank_pipes.h"
#include "services/local/scalar_copier.h"
#include "services/local/working_copy.h"
#include "services/model/embedded.h"
#include "services/preload/katib.h"
#include "services/preload/linked_folder.h"
#include "services/system/process_limits.h"

namespace trainledger::local {
namespace {

using system::File;
using system::Path;
using Steady = std::chrono::steady_clock;

constexpr int kStartErrorCode = 128;

std::pair<File, File> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  return {File(ends[0]), File(ends[1])};
}

// In the child. Whatever keeps the command from starting is written to `complaints`.
[[noreturn]] void run_command(const Json& launch, const File& output, const File& complaints) {
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(File("/dev/null", O_RDONLY).get(), STDIN_FILENO);
  ::dup2(output.get(), STDOUT_FILENO);
  ::dup2(output.get(), STDERR_FILENO);
  system::adopt_process_limits(launch["limits"]);
  ::clearenv();
  for (const auto& [name, value] : string_map(launch["environment"])) ::setenv(name.c_str(), value.c_str(), 1);

  auto command = launch["command"].get<std::vector<std::string>>();
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  if (command.empty()) {
    complaints.write("it has no command, and images are not pulled here; set spec.trainer.command");
  } else if (::chdir(text(launch["cwd"]).c_str()) != 0) {
    complaints.write(fmt::format("cannot enter the working directory: {}", std::strerror(errno)));
  } else {
    ::execvp(arguments[0], arguments.data());
    complaints.write(fmt::format("cannot run \"{}\": {}", text(launch["program"]), std::strerror(errno)));
  }
  ::_exit(kStartErrorCode);
}

void signal_descendants(int signal) {
  for (const pid_t pid : descendants()) ::kill(pid, signal);
}

class Supervisor {
 public:
  explicit Supervisor(Json launch)
      : launch_(std::move(launch)),
        writer_(text(launch_["output"]), flag(launch_["isSampled"]) ? kUnreadSegments : kOutputSegments) {
    if (flag(launch_["needsLoopback"])) add_preloaded(loopback_library());
    if (launch_["environment"].contains(preload::kCollectorPortVariable)) add_preloaded(katib_library());
    const bool has_folder = field(launch_, "code", "folder").is_string();
    if (has_folder) stand_in_for_folder();
    if (flag(launch_["watchesForHangs"])) hang_watch_.emplace(text(launch_["run"]), [this] { copy_output(); });
    if (flag(launch_["usesJax"]) || hang_watch_ || has_folder) {
      const Path site = std::filesystem::absolute(text(launch_["run"])) / "site";
      system::write_private_file(site / "sitecustomize.py", embedded::site_customization().front().content);
      Json& path = launch_["environment"]["PYTHONPATH"];
      path = text(path).empty() ? site.string() : site.string() + ":" + text(path);
    }
    if (!flag(launch_["marksRanks"]) || launch_["environment"].contains("PYTHON_EXEC")) return;
    if (const std::string launcher = ranks_.emplace(Path(text(launch_["run"])) / "ranks").launcher(); !launcher.empty())
      launch_["environment"]["PYTHON_EXEC"] = launcher;
  }

  // Returns once the command and all that it started have ended.
  void run(Exit& exit) {
    sigset_t handled;
    sigemptyset(&handled);
    for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&handled, signal);
    ::sigprocmask(SIG_SETMASK, &handled, nullptr);
    const File signals(::signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
    start(exit);
    std::optional<ScalarCopier> scalars;
    if (const std::string& destination = text(launch_["scalars"]); !destination.empty())
      scalars.emplace(launch_["ownDirectories"].get<std::vector<std::string>>(),
                      launch_["sharedDirectories"].get<std::vector<std::string>>(), destination, command_);

    while (reap(exit)) {
      std::vector<pollfd> sources = {{signals.get(), POLLIN, 0}, {output_.get(), POLLIN, 0}};
      if (ranks_) ranks_->add_to(sources);
      ::poll(sources.data(), sources.size(), 50);
      copy_output();
      if (scalars) scalars->copy(/*finished=*/false);
      if (hang_watch_) hang_watch_->look();
      const bool is_stopped_by_service =
          std::filesystem::exists(text(launch_["stop"])) || !std::filesystem::exists(text(launch_["run"]));
      bool is_signalled = false;
      for (signalfd_siginfo info{}; ::read(signals.get(), &info, sizeof info) > 0;)
        is_signalled = is_signalled || info.ssi_signo != SIGCHLD;
      if ((is_stopped_by_service || is_signalled) && !kill_at_) {
        is_terminated_ = !is_stopped_by_service;
        if (hang_watch_) hang_watch_->finish();
        kill_at_ = Steady::now() + std::chrono::milliseconds(integer(launch_["grace"]));
        signal_descendants(SIGTERM);
        signal_descendants(SIGCONT);
      }
      if (kill_at_ && std::filesystem::exists(Path(text(launch_["stop"])).replace_filename(kKillFile)))
        kill_at_ = Steady::now();
      // As in a container, nothing outlives a command that ends by itself.
      if (kill_at_ ? Steady::now() >= *kill_at_ : exit.finished_at != 0) signal_descendants(SIGKILL);
    }
    while (copy_output(/*finished=*/true)) {
    }
    if (scalars) scalars->copy(/*finished=*/true);
  }

 private:
  void add_preloaded(const std::string& library) {
    if (library.empty()) return;
    Json& libraries = launch_["environment"]["LD_PRELOAD"];
    libraries = text(libraries).empty() ? library : text(libraries) + ":" + library;
  }

  void stand_in_for_folder() {
    const Json given = launch_["code"];
    const std::string &folder = text(given["folder"]), work = text(launch_["cwd"]);
    if (std::error_code gone; !std::filesystem::exists(folder, gone) && !given["leftOut"].empty())
      writer_.append(
          fmt::format("trainledger: {} is gone, so the job has its code but none of its ignored files\n", folder));
    add_preloaded(copy_on_write_library());
    launch_["environment"]["TRAINLEDGER_WORK_DIR"] = work;
    if (flag(given["private"]) && !work.starts_with(folder + "/"))
      launch_["environment"][preload::kSharedFolderVariable] = folder;
    for (const std::string& linked : linked_directories(given, work)) launch_["sharedDirectories"].push_back(linked);
  }

  void start(Exit& exit) {
    auto [output, output_end] = make_pipe();
    auto [complaints, complaints_end] = make_pipe();
    command_ = ::fork();
    if (command_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (command_ == 0) run_command(launch_, output_end, complaints_end);
    complaints_end = File();
    output_ = std::move(output);
    ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);
    exit.message = complaints.read(1024).value_or("");
    if (!exit.message.empty()) writer_.append("trainledger: " + exit.message + "\n");
  }

  // False once there are no processes left.
  bool reap(Exit& exit) const {
    int status = 0;
    pid_t pid = 0;
    while ((pid = ::waitpid(-1, &status, WNOHANG)) > 0) {
      if (pid != command_) continue;
      exit.code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      exit.reason = !exit.message.empty() ? "StartError"
                    : is_terminated_      ? kTerminated
                    : exit.code == 0      ? "Completed"
                                          : "Error";
      exit.finished_at = engine::wall_time();
    }
    return pid == 0;
  }

  // The ranks come first, since their launcher's summary is of what they said.
  bool copy_output(bool finished = false) {
    const bool from_ranks = ranks_ && ranks_->copy(writer_, finished);
    std::array<char, 65536> buffer;
    const ssize_t count = ::read(output_.get(), buffer.data(), buffer.size());
    if (count == 0) output_ = File();
    if (count > 0) writer_.append({buffer.data(), static_cast<size_t>(count)});
    return from_ranks || count > 0;
  }

  Json launch_;
  OutputWriter writer_;
  std::optional<RankPipes> ranks_;
  std::optional<HangWatch> hang_watch_;
  bool is_terminated_ = false;
  File output_;
  pid_t command_ = 0;
  std::optional<Steady::time_point> kill_at_;
};

// The exit code exists nowhere else, so a full disk is waited out.
void record_exit(const Path& run, const Exit& exit) {
  while (std::filesystem::exists(run)) {
    try {
      return system::write_private_file(run / "exit", codec::encode(exit));
    } catch (const std::exception&) {
      ::sleep(1);
    }
  }
}

}  // namespace

int supervise() {
  const Json launch = Json::from_cbor(File(::dup(STDIN_FILENO)).read(SIZE_MAX).value_or(""));
  if (::fork() > 0) ::_exit(0);  // No longer the service's child.
  ::prctl(PR_SET_NAME, kSupervisorName);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);

  const Path run = text(launch["run"]);
  const File lock(run / "lock", O_RDWR | O_CREAT);
  if (!lock || ::flock(lock.get(), LOCK_EX) != 0 || std::filesystem::exists(run / "started")) return 0;
  Exit exit{.started_at = engine::wall_time()};
  system::write_private_file(run / "started", std::to_string(exit.started_at));
  try {
    if (std::filesystem::exists(text(launch["stop"]))) {
      exit = {128 + SIGTERM, "Error", "it was stopped before it started", exit.started_at, engine::wall_time()};
    } else {
      if (!launch["code"].is_null()) make_working_copy(launch["code"], text(launch["cwd"]));
      Supervisor(launch).run(exit);
      // A job that failed or was stopped may go on, or be looked into.
      if (exit.code == 0 && flag(field(launch, "code", "isAlone")) && !std::filesystem::exists(text(launch["stop"])))
        code::remove_unpacked(text(launch["cwd"]));
    }
  } catch (const std::exception& error) {
    signal_descendants(SIGKILL);
    exit = {kStartErrorCode, "StartError", error.what(), exit.started_at, engine::wall_time()};
  }
  record_exit(run, exit);
  return 0;
}

}  // namespace trainledger::local
