#include "services/model/report_id.h"

#include <re2/re2.h>

#include <algorithm>

namespace trainledger {

std::optional<ReportId> parse_report_id(const std::string& written) {
  static const RE2 kForm(R"(([A-Za-z0-9]{1,32})/([1-9]\d{0,15}))");
  ReportId id;
  return !written.empty() && RE2::FullMatch(written, kForm, &id.sender, &id.number) ? std::optional(id) : std::nullopt;
}

bool SeenReports::has(const ReportId& id) const {
  const auto sender = senders.find(id.sender);
  if (sender == senders.end()) return false;
  const auto after = sender->second.runs.upper_bound(id.number);
  return after != sender->second.runs.begin() && std::prev(after)->second >= id.number;
}

bool SeenReports::is_overtaken(const ReportId& id) const {
  const auto sender = senders.find(id.sender);
  return sender != senders.end() && sender->second.runs.rbegin()->second > id.number;
}

void SeenReports::add(const ReportId& id) {
  SenderReports& sender = senders[id.sender];
  sender.turn = ++turns;
  auto& runs = sender.runs;
  const auto next = runs.extract(id.number + 1);
  auto run = runs.upper_bound(id.number);
  run = run != runs.begin() && std::prev(run)->second == id.number - 1 ? std::prev(run)
                                                                       : runs.emplace(id.number, 0).first;
  run->second = next ? next.mapped() : id.number;
  if (runs.size() > kMaxRuns) runs.erase(runs.begin());
  if (senders.size() > kMaxSenders)
    senders.erase(std::ranges::min_element(senders, {}, [](const auto& item) { return item.second.turn; }));
}

}  // namespace trainledger
