#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <thread>

#include "services/engine/engine.h"

namespace trainledger::engine {

inline constexpr size_t kMaxQueuedTasks = 10'000;
inline constexpr std::chrono::milliseconds kPatience{50};
inline constexpr Millis kLongestCatchUp = kSecond;

// The loop's health, which any thread may read.
struct Vitals {
  static constexpr std::array kCommitBuckets = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0};

  std::array<std::atomic<uint64_t>, kCommitBuckets.size() + 1> commits{};  // By duration in seconds.
  std::atomic<double> commit_seconds = 0;
  std::atomic<uint64_t> failed_commits = 0;
  std::atomic<size_t> queued_tasks = 0;
  std::atomic<size_t> jobs_in_memory = 0;
  std::atomic<Millis> oldest_effect = 0;
  std::atomic<bool> writable = true;
  std::atomic<Millis> busy_since = 0;  // When the oldest input of the turn that is under way arrived; else 0.
  std::atomic<Millis> last_lag = 0;    // From arrival to commit, in the last turn.
};

// Runs an engine on a thread of its own. Tasks that arrive together share one commit.
class Loop {
 public:
  // `on_fatal` is called, on that thread, if the store turns out to be damaged. The loop has stopped by then.
  Loop(Engine& engine, std::function<void(const std::string&)> on_fatal);
  ~Loop() { stop(); }

  // While commits follow one another closely, a patient task waits up to kPatience for others to share its commit.
  enum class Urgency { kUrgent, kPatient };

  // Runs `task` on the engine and returns the log's position once what it staged is durable.
  // A task that throws must do so before it stages anything.
  Position call(std::function<void(Engine&)> task, Urgency urgency = Urgency::kUrgent);
  Position submit(Inputs inputs, Urgency urgency = Urgency::kUrgent);

  // Is given the position, or else what `call` would throw. It runs on the loop's thread, or within `post`.
  using Done = std::function<void(Position, const std::exception_ptr&)>;
  // As `call`, without waiting.
  void post(std::function<void(Engine&)> task, Done done, Urgency urgency = Urgency::kUrgent);

  // Returns once the jobs' rows hold every report that was acknowledged before the call. A store that fails, or a turn
  // that has lasted kLongestCatchUp, holds up no reader.
  void catch_up();
  bool lags_behind_reports() const { return lags_behind_reports_; }

  void stop();
  const Vitals& vitals() const { return vitals_; }

 private:
  struct Task {
    std::function<void(Engine&)> work;
    Done done;
    Millis queued_at = wall_time();
  };

  void run();
  bool wait_for_tasks(std::vector<Task>& tasks);
  void turn(std::vector<Task>& tasks);

  Engine& engine_;
  std::function<void(const std::string&)> on_fatal_;
  Vitals vitals_;
  std::atomic<bool> lags_behind_reports_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Task> queue_;
  bool has_urgent_task_ = false;
  std::chrono::steady_clock::time_point patient_until_;
  bool stopping_ = false;
  bool must_reload_ = false;
  std::thread thread_;
};

}  // namespace trainledger::engine
