#include "services/codec/objects.h"

#include "services/codec/reader.h"

namespace trainledger::codec {

template <class T>
T object_in(std::string_view json) {
  T object;
  if (!visit_root(json, [&](Element root) { read(root, "the object", object); })) refuse_value("an object", "JSON");
  return object;
}

template JobObject object_in(std::string_view);
template JobSet object_in(std::string_view);
template StudyObject object_in(std::string_view);
template Manifest object_in(std::string_view);

ObjectState state_in(std::string_view json, std::string_view kind) {
  ObjectState state;
  if (!visit_root(json, [&](Element root) { read_state(root, kind, state); })) refuse_value("an object", "JSON");
  return state;
}

std::optional<MeasureRule> measure_rule_of(const JobObject& job) {
  const std::string& written = job.annotation(names::kMeasureAnnotation);
  if (written.empty()) return std::nullopt;
  try {
    auto rule = decode<MeasureRule>(written);
    const bool sound = !rule.objective.empty() && rule.filters.size() <= kMaxFilters && rule.first_mark <= INT32_MAX;
    return sound ? std::optional(std::move(rule)) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace trainledger::codec
