#include "services/output/long_lines.h"

#include <algorithm>
#include "services/model/mask.h"

namespace trainledger::output {

size_t safe_cut(std::string_view line) {
  constexpr size_t kLongestSecret = 8192;
  constexpr std::string_view kBreaks = " \t,;&{";
  const size_t from = line.size() - std::min(line.size() / 2, kLongestSecret);
  const size_t last_word = from + (line.substr(from).find_last_of(kBreaks) + 1);
  if (last_word == from) return line.size();
  if (!may_hold_secret(line.substr(from))) return last_word;
  // The earliest word of the last run that may name a secret begins the next part.
  size_t cut = last_word;
  bool found = false;
  for (size_t end = line.size(), begin = last_word; begin > from;
       end = begin - 1, begin = line.find_last_of(kBreaks, end - 1) + 1) {
    const std::string_view word = line.substr(begin, end - begin);
    if (may_hold_secret(word)) {
      cut = begin;
      found = true;
    } else if (found && word.size() > 1) {
      break;
    }
  }
  return cut;
}

}  // namespace trainledger::output
