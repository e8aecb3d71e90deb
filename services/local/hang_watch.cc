#include "services/local/hang_watch.h"
#include <fcntl.h>
#include <algorithm>
#include <csignal>
#include <thread>
#include "services/engine/clock.h"
#include "services/local/processes.h"

namespace trainledger::local {
namespace {

constexpr int kStackSignal = 63;  // A real-time signal, as in sitecustomize.py.
constexpr std::chrono::milliseconds kTimeToPrintStacks{200};

}  // namespace

void HangWatch::look() {
  if (std::error_code error; std::filesystem::remove(run_directory_ / "stacks", error)) {
    has_asked_for_stacks_ = true;
    for (const pid_t pid : descendants()) {
      if (has_handler_for(pid, kStackSignal)) ::kill(pid, kStackSignal);
    }
  }
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return;
  next_look_ = now + std::chrono::seconds(1);
  const system::Path frozen = run_directory_ / "frozen";
  if (std::error_code error; std::ranges::none_of(descendants(), is_stopped)) {
    std::filesystem::remove(frozen, error);
  } else if (const system::File file(frozen, O_WRONLY | O_CREAT | O_EXCL); file) {
    file.write(std::to_string(engine::wall_time()));
  }
}

void HangWatch::let_stopped_processes_answer() const {
  if (!has_asked_for_stacks_) return;
  bool woke_one = false;
  for (const pid_t pid : descendants()) woke_one = (is_stopped(pid) && ::kill(pid, SIGCONT) == 0) || woke_one;
  if (woke_one) std::this_thread::sleep_for(kTimeToPrintStacks);
}

}  // namespace trainledger::local
