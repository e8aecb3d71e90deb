#include "tests/recovery/trace.h"
#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include "services/json/json.h"
#include "services/model/error.h"
#include "services/model/strings.h"
#include "services/system/files.h"
#include "tests/simulation/dice.h"

namespace trainledger::test {
namespace {

constexpr size_t kClusterNodes = 400;
constexpr size_t kLargestTrace = size_t{256} << 20U;
constexpr int kMostDays = 3650;

// A fault that gives warning is drained. Of the others, those that no program reports hang the job or lose the node.
FaultKind kind_of_fault(const std::string& fault_class, const std::string& description) {
  static const std::map<std::string, FaultKind> kByClass = {{"Change", FaultKind::kDrain},
                                                            {"Fan", FaultKind::kDrain},
                                                            {"File System", FaultKind::kCrash},
                                                            {"GPU", FaultKind::kCrash},
                                                            {"NIC", FaultKind::kCrash},
                                                            {"Parameter Plane Cable", FaultKind::kHang},
                                                            {"Stress Test Failure", FaultKind::kDrain},
                                                            {"Test", FaultKind::kDrain},
                                                            {"Training Task Troubleshooting", FaultKind::kDrain},
                                                            {"Unknown Error", FaultKind::kHang}};
  const auto found = kByClass.find(fault_class);
  const FaultKind by_class = found == kByClass.end() ? FaultKind::kLost : found->second;
  const bool is_threshold = lower(description).ends_with("low") || lower(description).ends_with("high");
  if (is_threshold || by_class == FaultKind::kDrain) return FaultKind::kDrain;
  return description == "nvidia-smi Timeout" ? FaultKind::kHang : by_class;
}

}  // namespace

Trace read_trace(const std::string& path) {
  const Json events = parse_json(system::read_user_file(path, kLargestTrace), path);
  if (!events.is_array() || events.empty()) throw Error(Code::kBadRequest, path + " must hold a list of events");
  Trace trace;
  std::map<std::string, size_t> numbers;
  for (const Json& event : events) {
    const Json& days = field(event, "event_time");
    const std::string& type = text(field(event, "event_type"));
    if (!days.is_number() || days < 0 || days > kMostDays || field(event, "node_id").is_null() ||
        (type != "fault_start" && type != "fault_end")) {
      throw Error(Code::kBadRequest, fmt::format("{}: event {} needs a node_id, an event_time of 0 to {} days, and the "
                                                 "event_type fault_start or fault_end",
                                                 path, trace.events.size() + 1, kMostDays));
    }
    trace.events.push_back(
        {std::llround(days.get<double>() * kDay),
         numbers.emplace(dump(field(event, "node_id")), numbers.size()).first->second,
         kind_of_fault(text(field(event, "fault_type", "Class")), text(field(event, "fault_type", "Desc"))),
         type == "fault_start"});
  }
  std::ranges::stable_sort(trace.events, {}, &TraceEvent::time);
  if (trace.events.back().time < kHour) throw Error(Code::kBadRequest, path + " must cover at least an hour");
  trace.nodes = std::max(numbers.size(), kClusterNodes);
  return trace;
}

Trace made_up_trace(uint64_t seed) {
  simulation::Dice dice(seed);
  Trace trace{.nodes = kClusterNodes};
  for (int fault = 0; fault < 100; ++fault) {
    // A quarter of the nodes have them all, so some have several.
    TraceEvent event{dice.below(60 * kDay), static_cast<size_t>(dice.below(kClusterNodes / 4)),
                     static_cast<FaultKind>(dice.below(4)), true};
    trace.events.push_back(event);
    trace.events.push_back({event.time + kMinute + dice.below(2 * kDay), event.node, event.kind, false});
  }
  std::ranges::stable_sort(trace.events, {}, &TraceEvent::time);
  return trace;
}

}  // namespace trainledger::test
