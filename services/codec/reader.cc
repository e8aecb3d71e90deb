#include "services/codec/reader.h"

#include <fmt/core.h>
#include <cmath>
#include "services/kinds/legacy.h"

namespace trainledger::codec {

void refuse_value(std::string_view key, const char* wanted) {
  throw Error(Code::kBadRequest, fmt::format("{} must be {}", key, wanted));
}

int64_t whole_number(Element given, std::string_view key) {
  if (given.is_int64()) return int64_t(given);
  constexpr double kLargestExact = 0x1p53;
  const auto number = value_of<double>(given, key, "a whole number");
  if (number != std::trunc(number) || std::abs(number) > kLargestExact) refuse_value(key, "a whole number");
  return static_cast<int64_t>(number);
}

void read_state(Element given, std::string_view kind, ObjectState& state) {
  if (kind.ends_with(names::kPod)) return read(given, "object", state.emplace<Pod>());
  if (kind == names::kEvent) return read(given, "object", state.emplace<Warning>());
  if (kind == names::kWorkload) return read(given, "object", state.emplace<Workload>());
  if (kind == names::kNode) return read(given, "object", state.emplace<Note>());
  if (kind == names::kService) return read_loosely(given, state.emplace<ServiceSpec>());
  if (kind == names::kJobSet) return read_object(given, state.emplace<JobSet>());
  if (is_training_kind(kind) || kind == names::kTrialJob) return read_object(given, state.emplace<JobObject>());
  if (is_study_kind(kind)) return read_object(given, state.emplace<StudyObject>());
  if (kind == names::kTrial) return read_object(given, state.emplace<TrialObject>());
  state = JsonText(spelt(given));
}

Parsed<JobSpec> read_job_spec(Element job, Element spec, std::string_view kind) {
  JobSpec reading;
  read_loosely(spec, reading);
  if (!is_legacy_kind(kind)) {
    read_loosely(spec, reading.policy);
  } else {
    Element policy;
    reading.lacks_run_policy = spec["runPolicy"].get(policy) != simdjson::SUCCESS || policy.is_null();
    if (!reading.lacks_run_policy) read_loosely(policy, reading.policy);
    const Json tree = tree_of(job);
    for (const Replicas& replicas : legacy::replicas_of(tree)) reading.replicas.push_back(replicas);
    reading.success_rule = legacy::success_rule(tree);
    if (const auto default_policy = legacy::framework_of(tree).default_policy) default_policy(tree, reading.policy);
  }
  return Parsed<JobSpec>(spelt(spec), std::move(reading));
}

}  // namespace trainledger::codec
