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
constexpr std::chrono::seconds kTimeForOne{1};
constexpr std::chrono::seconds kTimeForAll{5};
constexpr std::chrono::milliseconds kPause{2};

}  // namespace

void HangWatch::look() {
  take_stacks_if_wanted();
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

void HangWatch::finish() {
  take_stacks_if_wanted();
  if (has_asked_for_stacks_) take_stacks(/*of_stopped=*/true);
}

void HangWatch::take_stacks_if_wanted() {
  if (std::error_code error; !std::filesystem::remove(run_directory_ / "stacks", error)) return;
  has_asked_for_stacks_ = true;
  take_stacks(/*of_stopped=*/false);
}

// In turn, because the processes share their output and write a stack a few bytes at a time.
void HangWatch::take_stacks(bool of_stopped) const {
  using Steady = std::chrono::steady_clock;
  const auto end_for_all = Steady::now() + kTimeForAll;
  for (const pid_t pid : descendants()) {
    if (is_stopped(pid) != of_stopped || !has_handler_for(pid, kStackSignal)) continue;
    const size_t blocking = count_threads_blocking(pid, kStackSignal);
    ::kill(pid, kStackSignal);
    if (of_stopped) ::kill(pid, SIGCONT);
    const auto end = std::min(end_for_all, Steady::now() + kTimeForOne);
    // For a moment a signal is neither pending nor blocked, so it takes several looks in a row.
    for (int idle_looks = 0; idle_looks < 3 && Steady::now() < end;) {
      std::this_thread::sleep_for(kPause);
      copy_output_();
      const bool is_printing = is_pending(pid, kStackSignal) || count_threads_blocking(pid, kStackSignal) > blocking;
      idle_looks = is_printing ? 0 : idle_looks + 1;
    }
  }
}

}  // namespace trainledger::local
