#include "services/engine/loop.h"

#include <spdlog/spdlog.h>

#include "services/model/error.h"

namespace trainledger::engine {

Loop::Loop(Engine& engine, std::function<void(const std::string&)> on_fatal)
    : engine_(engine), on_fatal_(std::move(on_fatal)), thread_([this] { run(); }) {}

void Loop::post(std::function<void(Engine&)> task, Done done, Urgency urgency) {
  std::unique_lock lock(mutex_);
  if (stopping_ || queue_.size() >= kMaxQueuedTasks) {
    const Error refusal = stopping_ ? Error(Code::kUnavailable, "the service is stopping")
                                    : Error(Code::kTooManyRequests, "too many writes are waiting; try again");
    lock.unlock();
    return done(0, std::make_exception_ptr(refusal));
  }
  const bool wakes = queue_.empty() || (urgency == Urgency::kUrgent && !has_urgent_task_);
  has_urgent_task_ = has_urgent_task_ || urgency == Urgency::kUrgent;
  queue_.push_back({std::move(task), std::move(done)});
  vitals_.queued_tasks = queue_.size();
  lock.unlock();
  if (wakes) wake_.notify_one();
}

Position Loop::call(std::function<void(Engine&)> task, Urgency urgency) {
  const auto promise = std::make_shared<std::promise<Position>>();
  std::future<Position> position = promise->get_future();
  post(
      std::move(task),
      [promise](Position reached, const std::exception_ptr& failure) {
        failure ? promise->set_exception(failure) : promise->set_value(reached);
      },
      urgency);
  return position.get();
}

Position Loop::submit(Inputs inputs, Urgency urgency) {
  return call(
      [&](Engine& engine) {
        for (Input& input : inputs) engine.submit(std::move(input));
      },
      urgency);
}

void Loop::catch_up() {
  if (!lags_behind_reports_ || !vitals_.writable) return;
  const Millis busy_since = vitals_.busy_since;
  const Millis patience = kLongestCatchUp - (busy_since == 0 ? 0 : std::max<Millis>(wall_time() - busy_since, 0));
  if (patience <= 0) return;
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> written = done->get_future();
  post(&Engine::catch_up_with_reports, [done](Position, const std::exception_ptr&) { done->set_value(); });
  written.wait_for(std::chrono::milliseconds(patience));
}

void Loop::stop() {
  if (lags_behind_reports_) post(&Engine::catch_up_with_reports, [](Position, const std::exception_ptr&) {});
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

bool Loop::wait_for_tasks(std::vector<Task>& tasks) {
  // Never longer than a second, so that a jump of the clock delays nothing by more.
  Millis pause = kSecond;
  if (!must_reload_ && engine_.has_work()) {
    pause = 0;
  } else if (const Millis due = must_reload_ ? 0 : engine_.next_due(); due != 0) {
    pause = std::clamp<Millis>(due - engine_.now(), 1, kSecond);
  }
  std::unique_lock lock(mutex_);
  const auto due = std::chrono::steady_clock::now() + std::chrono::milliseconds(pause);
  if (pause > 0 && wake_.wait_until(lock, due, [&] { return stopping_ || !queue_.empty(); }))
    wake_.wait_until(lock, std::min(due, patient_until_), [&] { return stopping_ || has_urgent_task_; });
  has_urgent_task_ = false;
  tasks = std::exchange(queue_, {});
  vitals_.queued_tasks = 0;
  return !stopping_ || !tasks.empty();
}

void Loop::turn(std::vector<Task>& tasks) {
  const Millis arrived = tasks.empty() ? wall_time() : tasks.front().queued_at;
  vitals_.busy_since = arrived;
  if (must_reload_) {
    engine_.reload();
    // Something must be written, to show that the store works again before any effect runs.
    engine_.submit(Cursor{"recovered", std::to_string(wall_time())});
  }
  must_reload_ = false;
  for (Task& task : tasks) {
    try {
      task.work(engine_);
    } catch (const Error& error) {
      if (error.code() >= Code::kInternal) throw;  // From the store, and perhaps half way through.
      task.done(0, std::current_exception());
      task.work = nullptr;
    }
  }
  const bool writes = engine_.has_work();
  const auto start = std::chrono::steady_clock::now();
  engine_.commit();
  lags_behind_reports_ = engine_.lags_behind_reports();
  if (writes) {
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    ++vitals_.commits.at(std::ranges::lower_bound(Vitals::kCommitBuckets, seconds) - Vitals::kCommitBuckets.begin());
    vitals_.commit_seconds += seconds;
    // After a quiet time, a few commits in a row wait for nothing.
    constexpr int kBurst = 8;
    patient_until_ = std::clamp(patient_until_, start - kBurst * kPatience, start) + kPatience;
  }
  if (!vitals_.writable.exchange(true)) spdlog::info("the store works again");
  for (Task& task : std::exchange(tasks, {})) {
    if (task.work) task.done(engine_.position(), nullptr);
  }
  vitals_.last_lag = wall_time() - arrived;
  engine_.act();
  vitals_.busy_since = 0;
  vitals_.jobs_in_memory = engine_.jobs_in_memory();
  vitals_.oldest_effect = engine_.oldest_effect();
}

void Loop::run() {
  std::optional<std::string> fatal;
  for (std::vector<Task> tasks; wait_for_tasks(tasks);) {
    try {
      if (fatal) throw Error(Code::kUnavailable, *fatal);
      turn(tasks);
    } catch (const std::exception& failure) {
      must_reload_ = true;
      ++vitals_.failed_commits;
      if (vitals_.writable.exchange(false)) spdlog::error("{}", failure.what());
      for (Task& task : tasks) {
        if (task.work) task.done(0, std::make_exception_ptr(Error(Code::kUnavailable, failure.what())));
      }
      const auto* error = dynamic_cast<const Error*>(&failure);
      if (!fatal && error != nullptr && error->code() == Code::kInternal) on_fatal_(fatal.emplace(failure.what()));
    }
  }
}

}  // namespace trainledger::engine
