#pragma once

#include <set>

#include "services/model/strings.h"

namespace trainledger {

// A Kubernetes label selector: "a=b,c!=d,e in (f,g),h notin (i),j,!k".
class Selector {
 public:
  Selector() = default;

  // Throws a BadRequest that shows the part it cannot read.
  explicit Selector(std::string_view expression);

  bool empty() const { return requirements_.empty(); }
  bool matches(const StringMap& labels) const;
  // One "key=value" that whatever matches must have; empty if there is none.
  std::string required_label() const;

 private:
  struct Requirement {
    std::string key;
    std::set<std::string> values;  // None: any value will do.
    bool negated = false;
  };

  std::vector<Requirement> requirements_;
};

}  // namespace trainledger
