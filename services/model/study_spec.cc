#include "services/model/study_spec.h"

namespace trainledger {

std::vector<NamedValue> assignment_list(const StudySpec& spec, const Assignment& assignment) {
  std::vector<NamedValue> list;
  for (const Parameter& parameter : spec.space) {
    if (const auto found = assignment.find(parameter.name); found != assignment.end())
      list.push_back({found->first, found->second});
  }
  return list;
}

}  // namespace trainledger
