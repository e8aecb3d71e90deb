#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "services/model/record.h"

namespace trainledger {

// "SENDER/N" names the Nth report of one process, so that a report which arrives twice counts once.
struct ReportId {
  std::string sender;
  int64_t number = 0;
};

std::optional<ReportId> parse_report_id(const std::string& written);

// The reports of one process that have arrived.
struct SenderReports {
  std::map<int64_t, int64_t> runs;  // Of consecutive numbers: the last by the first.
  int64_t turn = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("runs", self.runs);
    visit("turn", self.turn);
  }
  bool operator==(const SenderReports&) const = default;
};

// The reports that a job has had. The sender that has been silent longest is forgotten first.
struct SeenReports {
  static constexpr size_t kMaxSenders = 1024;
  static constexpr size_t kMaxRuns = 64;

  std::map<std::string, SenderReports> senders;
  int64_t turns = 0;

  bool has(const ReportId& id) const;
  // Whether a later report of the same sender came before it.
  bool is_overtaken(const ReportId& id) const;
  void add(const ReportId& id);

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("senders", self.senders);
    visit("turns", self.turns);
  }
  bool operator==(const SeenReports&) const = default;
};

}  // namespace trainledger
