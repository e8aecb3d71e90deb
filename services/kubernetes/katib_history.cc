#include "services/kubernetes/katib_history.h"

#include <spdlog/spdlog.h>

#include "services/engine/imported.h"
#include "services/kubernetes/client.h"
#include "services/output/collected.h"
#include "services/projections/studies.h"
#include "services/projections/trials.h"
#include "services/system/grpc.h"

namespace trainledger::kubernetes {
namespace {

constexpr Millis kImportInterval = 30 * kSecond;
constexpr size_t kMostFaults = 3;
constexpr size_t kMostImportedPoints = 1000;
constexpr size_t kLongestTrialName = 127;  // Its length is then one byte in protobuf.

// Of each metric, evenly, with its last point.
std::vector<Sample> thinned(std::vector<Sample> samples) {
  std::map<std::string, size_t> totals, seen;
  for (const Sample& sample : samples) {
    for (const auto& [name, value] : sample.metrics) ++totals[name];
  }
  for (Sample& sample : samples) {
    std::erase_if(sample.metrics, [&](const auto& metric) {
      const size_t total = totals[metric.first];
      return (total - ++seen[metric.first]) % ((total + kMostImportedPoints - 1) / kMostImportedPoints) != 0;
    });
  }
  std::erase_if(samples, [](const Sample& sample) { return sample.metrics.empty(); });
  return samples;
}

}  // namespace

void KatibHistory::import_study(engine::Loop& loop, const storage::StudyRow& study, const std::stop_token& stop) const {
  std::set<std::string> wanted;
  for (const auto& row : store_.trials({study.stream})) {
    const TrialSummary trial = projections::trial_in(row);
    if (trial.origin == TrialOrigin::kObserved && trial.finished_at != 0 && trial.name.size() <= kLongestTrialName)
      wanted.insert(trial.name);
  }
  if (!wanted.empty())
    engine::for_each_import(store_, study.stream, [&](const TrialImported& known) { wanted.erase(known.name); });
  const size_t colon = address_.rfind(':');
  // One trial that fails holds up no other, but a server that is away is not asked for them all.
  std::vector<Error> faults;
  for (const std::string& name : wanted) {
    if (stop.stop_requested() || faults.size() >= kMostFaults) break;
    const std::string request = std::string{'\x0a', static_cast<char>(name.size())} + name;
    try {
      const std::string reply = system::grpc_call(address_.substr(0, colon), address_.substr(colon + 1),
                                                  "/api.v1.beta1.DBManager/GetObservationLog", request);
      loop.submit({engine::Report{study.stream, TrialImported{name, thinned(output::katib_samples(reply, 1))}}});
    } catch (const Error& error) {
      faults.push_back(error);
    }
  }
  if (!faults.empty()) throw Error(faults.front());
}

void KatibHistory::run(engine::Loop& loop, const std::function<bool()>& listed, const std::stop_token& stop) {
  std::string last_fault;
  const auto warn = [&](const Error& error) {
    if (std::exchange(last_fault, error.what()) != error.what() && !stop.stop_requested())
      spdlog::warn("the curves of Katib's trials are not imported yet: {}", error.what());
  };
  while (!listed() && sleep_for(100, stop)) {
  }
  do {
    try {
      for (const auto& study : store_.studies({.kind = names::kExperiment, .deleted = false, .limit = SIZE_MAX})) {
        const Position position = projections::study_in(study).position;
        try {
          if (done_[study.stream] != position && !stop.stop_requested()) import_study(loop, study, stop);
          done_[study.stream] = position;
        } catch (const Error& error) {
          warn(error);
        }
      }
    } catch (const Error& error) {
      warn(error);
    }
  } while (sleep_for(kImportInterval, stop));
}

}  // namespace trainledger::kubernetes
