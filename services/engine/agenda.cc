#include "services/engine/agenda.h"

#include <algorithm>

namespace trainledger::engine {
namespace {

constexpr Millis kFirstPause = 2 * kSecond;
constexpr Millis kLongestBackOff = kMinute;

}  // namespace

void Agenda::plan(const std::string& stream, reduce::Decision decision, Millis now) {
  for (const auto& [name, at] : timers_[stream]) timer_queue_.erase({at, stream, name});
  for (const auto& [name, at] : decision.timers) timer_queue_.insert({at, stream, name});
  timers_[stream] = std::move(decision.timers);
  if (timers_[stream].empty()) timers_.erase(stream);

  std::map<std::string, Pending> earlier = std::move(effects_[stream]);
  effects_.erase(stream);
  for (const auto& [key, pending] : earlier) {
    effect_queue_.erase({pending.due, stream, key});
    wanted_since_.erase(wanted_since_.find(pending.since));
  }
  for (Effect& effect : decision.effects) {
    const std::string key = effect.key();
    const auto same = earlier.find(key);
    Pending pending =
        same != earlier.end() ? std::move(same->second) : Pending{.since = now, .due = now, .pause = kFirstPause};
    // One that keeps failing does not skip its pause by changing.
    if (pending.effect != effect && pending.pause <= 2 * kFirstPause) {
      pending.due = now;
      pending.pause = kFirstPause;
    }
    pending.effect = std::move(effect);
    effect_queue_.insert({pending.due, stream, key});
    wanted_since_.insert(pending.since);
    effects_[stream][key] = std::move(pending);
  }
}

std::multimap<std::string, Effect> Agenda::take_due_effects(Millis now) {
  std::multimap<std::string, Effect> due;
  while (!effect_queue_.empty() && effect_queue_.begin()->due <= now) {
    Entry entry = std::move(effect_queue_.extract(effect_queue_.begin()).value());
    Pending& pending = effects_.at(entry.stream).at(entry.name);
    due.emplace(entry.stream, pending.effect);
    // Jitter from the UID spreads the retries, and keeps a simulation repeatable.
    const Millis jitter = pending.pause * (static_cast<unsigned char>(entry.stream.back()) % 16) / 64;
    entry.due = pending.due = now + pending.pause + jitter;
    pending.pause = std::min(2 * pending.pause, kLongestBackOff);
    effect_queue_.insert(std::move(entry));
  }
  return due;
}

std::vector<Report> Agenda::take_due_timers(Millis now) {
  std::vector<Report> fired;
  while (!timer_queue_.empty() && timer_queue_.begin()->due <= now) {
    const Entry entry = std::move(timer_queue_.extract(timer_queue_.begin()).value());
    fired.push_back({entry.stream, TimerFired{{entry.name, entry.due}}});
  }
  return fired;
}

Millis Agenda::next_due() const {
  return earliest(effect_queue_.empty() ? 0 : effect_queue_.begin()->due,
                  timer_queue_.empty() ? 0 : timer_queue_.begin()->due);
}

}  // namespace trainledger::engine
