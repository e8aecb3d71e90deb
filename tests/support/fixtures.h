#pragma once

#include "services/codec/observations.h"
#include "services/system/files.h"
#include "storage/store.h"

// Small inputs that tests and benchmarks share.
namespace trainledger::test {

inline constexpr Millis kStart = 1'767'225'600'000;  // 2026-01-01T00:00:00Z

Json yaml(std::string_view input);

// An admitted TrainJob named "train" on the built-in JAX runtime, with `spec` merged over its own.
Json train_job(std::string_view spec = "{}", const std::string& uid = "job-1", const std::string& name = "train");

// A built-in runtime named `name`, with `job_set_spec` merged over its JobSet's spec.
Json runtime(const std::string& name, std::string_view job_set_spec = "{}");

// All of one stream, or of the log.
std::vector<LogRecord> events_of(const storage::Store& store, const std::string& stream = "");

// The message of the Error that `action` throws; empty if it throws none.
std::string refusal(const std::function<void()>& action);

class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  system::Path path_;
};

}  // namespace trainledger::test
