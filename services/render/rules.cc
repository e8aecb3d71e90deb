#include "services/render/rules.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <set>

namespace trainledger::render {
namespace {

constexpr int64_t kMaxPodsPerJob = 100'000;

}  // namespace

bool Rules::require(bool holds, std::string field, std::string message) {
  if (!holds) errors_.push_back({std::move(field), std::move(message)});
  return holds;
}

void Rules::dns_label(const std::string& value, const std::string& field, bool letter_first) {
  static const RE2 kLabel("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?");
  require(RE2::FullMatch(value, kLabel) && (!letter_first || value[0] >= 'a'), field,
          fmt::format("must be at most 63 lower-case letters, digits and hyphens, starting with a letter{} and "
                      "ending with a letter or digit",
                      letter_first ? "" : " or digit"));
}

void Rules::at_most(const Json& list, size_t limit, const std::string& field) {
  require(list.size() <= limit, field, fmt::format("must have at most {} entries", limit));
}

void Rules::pod_limit(int64_t count, const std::string& field) {
  require(count <= kMaxPodsPerJob, field, fmt::format("must come to at most {} pods", kMaxPodsPerJob));
}

void Rules::env(const Json& list, const std::string& field) {
  static const RE2 kName("[ -<>-~]+");
  for (size_t i = 0; i < list.size(); ++i) {
    const std::string path = fmt::format("{}[{}]", field, i);
    require(RE2::FullMatch(text(trainledger::field(list[i], "name")), kName), path + ".name",
            "must be printable ASCII without \"=\"");
    require(text(trainledger::field(list[i], "value")).empty() || !list[i].contains("valueFrom"), path + ".valueFrom",
            "must not be given together with value");
  }
}

void Rules::containers(const Json& pod, const std::string& path) {
  std::set<std::string> names;
  for (const char* list : {"initContainers", "containers"}) {
    for (size_t i = 0; i < field(pod, list).size(); ++i) {
      const Json& container = field(pod, list)[i];
      const std::string container_path = fmt::format("{}.{}[{}]", path, list, i);
      dns_label(text(field(container, "name")), container_path + ".name");
      require(names.insert(text(field(container, "name"))).second, container_path + ".name",
              "is also the name of an init container");
      env(field(container, "env"), container_path + ".env");
    }
  }
}

void Rules::finish() const {
  if (!errors_.empty()) throw Error(errors_);
}

}  // namespace trainledger::render
