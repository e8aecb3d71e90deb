#include "services/model/selector.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger {

Selector::Selector(std::string_view expression) {
  static const RE2 kAbsent(R"(\s*!\s*([\w./-]+)\s*(?:,|$))");
  static const RE2 kPresent(R"(\s*([\w./-]+)\s*(?:,|$))");
  static const RE2 kComparison(R"(\s*([\w./-]+)\s*(==|=|!=)\s*([\w.-]*)\s*(?:,|$))");
  static const RE2 kMembership(R"(\s*([\w./-]+)\s+(in|notin)\s*\(([\w.,\s-]+)\)\s*(?:,|$))");

  expression = trim(expression);
  re2::StringPiece rest(expression.data(), expression.size());
  while (!rest.empty()) {
    Requirement requirement;
    std::string comparison, values;
    if (RE2::Consume(&rest, kComparison, &requirement.key, &comparison, &values)) {
      requirement.values = {values};
    } else if (RE2::Consume(&rest, kMembership, &requirement.key, &comparison, &values)) {
      for (const auto value : split(values, ',')) requirement.values.emplace(trim(value));
    } else if (RE2::Consume(&rest, kAbsent, &requirement.key)) {
      comparison = "!=";
    } else if (!RE2::Consume(&rest, kPresent, &requirement.key)) {
      throw Error(Code::kBadRequest,
                  fmt::format("labelSelector: cannot read \"{:.64}\"; write key=value, key!=value, key in (a,b), "
                              "key notin (a,b), key or !key",
                              std::string_view(rest.data(), rest.size())));
    }
    requirement.negated = comparison == "!=" || comparison == "notin";
    requirements_.push_back(std::move(requirement));
  }
}

std::string Selector::required_label() const {
  for (const auto& [key, values, negated] : requirements_) {
    if (!negated && values.size() == 1) return key + "=" + *values.begin();
  }
  return "";
}

bool Selector::matches(const StringMap& labels) const {
  return std::ranges::all_of(requirements_, [&](const Requirement& requirement) {
    const auto label = labels.find(requirement.key);
    const bool met =
        label != labels.end() && (requirement.values.empty() || requirement.values.contains(label->second));
    return met != requirement.negated;
  });
}

}  // namespace trainledger
