#pragma once

#include <chrono>

#include "services/model/time.h"

namespace trainledger::engine {

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Millis now() const = 0;
};

inline Millis wall_time() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

class SystemClock final : public Clock {
 public:
  Millis now() const override { return wall_time(); }
};

// Moves only when told to.
class VirtualClock final : public Clock {
 public:
  explicit VirtualClock(Millis start) : now_(start) {}
  Millis now() const override { return now_; }
  void set(Millis time) { now_ = time; }
  void advance(Millis duration) { now_ += duration; }

 private:
  Millis now_;
};

}  // namespace trainledger::engine
