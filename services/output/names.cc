#include "services/output/names.h"

namespace trainledger::output {

Name& Names::find(std::string_view words, Naming naming) {
  auto& known = known_.at(static_cast<size_t>(naming));
  if (const auto found = known.find(words); found != known.end()) return found->second;
  ++added_;
  return known.emplace(words, Name{meaning_of(words, naming)}).first->second;
}

void Names::trim() {
  constexpr size_t kMostUnused = 512;
  if (added_ < kMostUnused) return;
  added_ = 0;
  for (auto& known : known_) std::erase_if(known, [](const auto& item) { return !item.second.used; });
}

}  // namespace trainledger::output
