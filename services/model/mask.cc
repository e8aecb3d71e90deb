#include "services/model/mask.h"

#include <re2/re2.h>

#include "services/model/names.h"
#include "services/model/strings.h"

namespace trainledger {
namespace {

// A measurement such as loss_per_token=0.31.
bool is_measurement(std::string_view value) { return contains(value, ".") && parse_number(value).has_value(); }

}  // namespace

bool may_hold_secret(std::string_view input) {
  static const RE2 kHint("(?i)token|secret|pass|pwd|key|credential|auth|://");
  return RE2::PartialMatch({input.data(), input.size()}, kHint);
}

bool looks_secret(std::string_view name) {
  static const RE2 kSecret(
      R"((?i)(token|secret|passw(or)?d|passphrase|credentials?|authorization|(^|[_.-])(pass|auth)|[_.-](pwd|key)|)"
      R"((api|access|secret|private)_?key(_id)?)([_.-]?(\d+|value|b64|base64))?$|(^|[_.-])(secret|password)[_.-])");
  static const RE2 kHarmless(R"((?i)([_.-](file|path|dir|name)|per[_.-]token)$)");
  const re2::StringPiece piece(name.data(), name.size());
  return RE2::PartialMatch(piece, kSecret) && !RE2::PartialMatch(piece, kHarmless) &&
         name != names::kProgressTokenVariable;
}

std::string mask_text(std::string_view input) {
  static const RE2 kName(R"(([\w.-]+)(["']?[ \t]*[=:][ \t]*|[ \t]+)?)");
  static const RE2 kValue(R"re(("[^"\n]*"|'[^'\n]*'|(?:Bearer |Basic )?[^\s"',;&-][^\s"',;&]*))re");
  static const RE2 kUrlPassword(R"((://[^\s/:@]*:)[^\s/@]+@)");
  std::string output;
  output.reserve(input.size());
  while (!input.empty()) {
    const std::string_view line = input.substr(0, std::min(input.find('\n'), input.size() - 1) + 1);
    input.remove_prefix(line.size());
    if (!may_hold_secret(line)) {
      output += line;
      continue;
    }
    std::string clean;
    const char* copied = line.data();
    re2::StringPiece rest(line.data(), line.size());
    std::string name, separator;
    re2::StringPiece value;
    while (RE2::FindAndConsume(&rest, kName, &name, &separator)) {
      const bool assigns = !trim(separator).empty() || (name.starts_with("--") && !separator.empty());
      if (!assigns || !looks_secret(name) || !RE2::Consume(&rest, kValue, &value)) continue;
      if (is_measurement({value.data(), value.size()})) continue;
      const size_t quote = value[0] == '"' || value[0] == '\'' ? 1 : 0;
      clean.append(copied, value.data() + quote).append(kMask);
      copied = value.data() + value.size() - quote;
    }
    clean.append(copied, line.data() + line.size());
    RE2::GlobalReplace(&clean, kUrlPassword, std::string("\\1") + kMask + "@");
    output += clean;
  }
  return output;
}

}  // namespace trainledger
