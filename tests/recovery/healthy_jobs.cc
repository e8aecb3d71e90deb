#include "tests/recovery/healthy_jobs.h"
#include <fmt/core.h>
#include <cmath>
#include "services/output/reader.h"
#include "services/reduce/options.h"
#include "tests/recovery/core.h"
#include "tests/simulation/dice.h"

namespace trainledger::test {
namespace {

using simulation::Dice;

constexpr Millis kEvaluationTime = 20 * kMinute;

enum class Logging { kEveryFewSteps, kAtRandom, kByTime, kEveryEpoch };
enum class Evaluating { kByStep, kByTime, kAtRandom, kNever };

// Evenly on a logarithmic scale.
int64_t between(Dice& dice, int64_t least, int64_t most) {
  const double share = static_cast<double>(dice.below(1'000'000)) / 1e6;
  return std::llround(static_cast<double>(least) *
                      std::pow(static_cast<double>(most) / static_cast<double>(least), share));
}

class HealthyJob {
 public:
  HealthyJob(Dice& dice, HealthyTime& findings) : dice_(dice), findings_(findings) {
    core_.create_job_set(core_.decide().effects.at(0));
    for (int64_t rank = 1; rank >= 0; --rank) {
      pod_ = core_.new_pod(rank);
      pod_.node = fmt::format("node-{}", rank);
      pod_.phase = PodPhase::kRunning;
      pod_.scheduled_at = pod_.containers[0].running_since = core_.now;
      core_.observe(observation_of(pod_, std::string("default")));
    }
  }

  // Returns how long it took.
  Millis run() {
    print("learning_rate=0.001 batch_size=64\n");
    for (int64_t step = 1; step <= total_; ++step) {
      silence_ += time_of_step(step);
      if (logs_at(step))
        print(tells_total_ ? fmt::format("step={}/{} loss=0.5\n", step, total_)
                           : fmt::format("step={} loss=0.5\n", step));
      if (evaluates_at(step)) evaluate();
      if (step % steps_per_checkpoint_ == 0) {
        print(fmt::format("Saving model checkpoint to /data/checkpoint-{}\n", step));
        silence_ += save_time_ / 2 + dice_.below(save_time_);
      }
    }
    print("");
    return core_.now - kStart;
  }

 private:
  Millis time_of_step(int64_t step) {
    const Millis warm_up = step <= slow_steps_ ? first_step_time_ / step : 0;
    const bool waits_for_data = dice_.below(6 * kHour / step_time_) == 0;
    return warm_up + step_time_ * (80 + dice_.below(41)) / 100 +
           (waits_for_data ? between(dice_, kSecond, 2 * kMinute) : 0);
  }

  bool logs_at(int64_t step) {
    switch (logging_) {
      case Logging::kEveryFewSteps:
        return step == 1 || step % steps_per_line_ == 0;
      case Logging::kAtRandom:
        return dice_.below(steps_per_line_) == 0;
      case Logging::kByTime:
        return silence_ >= steps_per_line_ * step_time_;
      case Logging::kEveryEpoch:
        return step % steps_per_evaluation_ == 0;
    }
    return false;
  }

  bool evaluates_at(int64_t step) {
    switch (evaluating_) {
      case Evaluating::kByStep:
        return step % steps_per_evaluation_ == 0 || step == total_;
      case Evaluating::kByTime:
        return core_.now + silence_ - evaluated_at_ >= steps_per_evaluation_ * step_time_ || step == total_;
      case Evaluating::kAtRandom:
        return dice_.below(steps_per_evaluation_) == 0;
      case Evaluating::kNever:
        return false;
    }
    return false;
  }

  void evaluate() {
    silence_ += kEvaluationTime * (90 + dice_.below(21)) / 100;
    if (prints_evaluations_) print("eval_loss=0.6\n");
    evaluated_at_ = core_.now + silence_;
    ++findings_.evaluations;
  }

  void alarm(const std::string& what) {
    findings_.alarms.push_back(fmt::format("job {} (logging {}, evaluating {}) after {}: {}", findings_.jobs,
                                           static_cast<int>(logging_), static_cast<int>(evaluating_),
                                           format_duration(core_.now - kStart), what));
  }

  // The silence ends with these lines.
  void print(const std::string& lines) {
    if (silence_ > kMinute) {
      for (const auto& [timer, at] : core_.decide().timers) {
        if (at <= core_.now + silence_)
          alarm(fmt::format("the timer {} fires {} into a silence of {}", timer, format_duration(at - core_.now),
                            format_duration(silence_)));
      }
    }
    for (core_.now += std::exchange(silence_, 0); next_hour_ <= core_.now; next_hour_ += kHour)
      findings_.times_to_call_a_hang.push_back(reduce::allowed_silence(core_.job()));
    for (const auto& entry :
         core_.fold(SamplesRecorded{.pod = pod_.uid, .container = "node", .samples = reader_.read(lines)}).timeline) {
      if (entry.warning) alarm(entry.message);
    }
  }

  Dice& dice_;
  HealthyTime& findings_;
  Core core_{2, 4};
  Pod pod_;
  output::OutputReader reader_;
  Millis silence_ = 0;
  Millis evaluated_at_ = kStart;
  Millis next_hour_ = kStart + kHour;

  Millis step_time_ = between(dice_, kSecond, 30 * kSecond);
  int64_t total_ = between(dice_, 30 * kMinute, 30 * kDay) / step_time_;
  bool tells_total_ = dice_.percent(70);
  Millis first_step_time_ = between(dice_, 10 * kSecond, 25 * kMinute);
  int64_t slow_steps_ = 1 + dice_.below(5);
  Logging logging_ = dice_.percent(8) ? Logging::kEveryEpoch : static_cast<Logging>(dice_.below(3));
  int64_t steps_per_line_ = std::max<int64_t>(between(dice_, 5 * kSecond, 5 * kMinute) / step_time_, 1);
  Evaluating evaluating_ = dice_.percent(50) ? Evaluating::kByStep : static_cast<Evaluating>(dice_.below(4));
  int64_t steps_per_evaluation_ =
      between(dice_, 30 * kMinute, logging_ == Logging::kEveryEpoch ? 4 * kHour : kDay) / step_time_;
  bool prints_evaluations_ = dice_.percent(70);
  int64_t steps_per_checkpoint_ =
      dice_.percent(50) ? steps_per_evaluation_ : between(dice_, 20 * kMinute, 6 * kHour) / step_time_;
  Millis save_time_ = between(dice_, 2 * kSecond, 3 * kMinute);
};

}  // namespace

HealthyTime run_healthy_jobs(Millis duration, uint64_t seed) {
  Dice dice(seed);
  HealthyTime findings;
  for (; duration > 0; ++findings.jobs) duration -= HealthyJob(dice, findings).run();
  return findings;
}

}  // namespace trainledger::test
