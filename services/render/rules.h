#pragma once

#include "services/json/json.h"
#include "services/model/error.h"

namespace trainledger::render {

// Collects the rules that do not hold.
class Rules {
 public:
  // Returns `holds`.
  bool require(bool holds, std::string field, std::string message);
  void dns_label(const std::string& value, const std::string& field, bool letter_first = false);
  void at_most(const Json& list, size_t limit, const std::string& field);
  void pod_limit(int64_t count, const std::string& field);
  void env(const Json& list, const std::string& field);
  void containers(const Json& pod, const std::string& path);

  const FieldErrors& errors() const { return errors_; }
  // Throws an Invalid error that lists them, if there are any.
  void finish() const;

 private:
  FieldErrors errors_;
};

}  // namespace trainledger::render
