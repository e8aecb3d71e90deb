#include "services/reduce/patterns.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "services/model/embedded.h"
#include "services/model/strings.h"
#include "services/render/manifest.h"
#include "services/render/schema.h"

namespace trainledger::reduce {

FailurePatterns::FailurePatterns(std::string_view extra, const std::string& file) {
  add(extra, file);
  add(embedded::failure_patterns().front().content, "built-in failure patterns");
}

void FailurePatterns::add(std::string_view yaml, const std::string& file) {
  auto documents = render::read_yaml(yaml, file);
  render::check_each(documents, [&](render::Document& document) {
    if (const FieldErrors errors = render::check_schema(document.value, "[FailurePattern/name]"); !errors.empty())
      throw Error(errors);
    for (size_t i = 0; i < document.value.size(); ++i) {
      const Json& pattern = document.value[i];
      auto expression = std::make_shared<const RE2>(text(field(pattern, "pattern")), RE2::Quiet);
      if (!expression->ok()) throw Error(FieldErrors{{fmt::format("[{}].pattern", i), expression->error()}});
      patterns_.emplace_back(std::move(expression), pick(pattern, {"name", "class", "secondary"}));
    }
  });
}

Json FailurePatterns::saved_output(const std::string& pod_uid, const std::string& container,
                                   std::string_view output) const {
  output = last_lines(output, kSavedOutputLines);
  const std::string tail = to_utf8(output.substr(output.size() - std::min(output.size(), kSavedOutputBytes)));
  Json body = {{"pod", pod_uid}, {"container", container}, {"text", tail}};
  for (const auto& [expression, match] : patterns_) {
    if (!RE2::PartialMatch(tail, *expression)) continue;
    body["match"] = match;
    break;
  }
  return body;
}

}  // namespace trainledger::reduce
