#pragma once

#include "services/model/event.h"

// The tables of a stream's history. Their rows are written together with a snapshot, and reach up to it; what follows
// the last snapshot is folded when it is read. Each table begins with the columns `stream` and `position`.
namespace trainledger::storage {

// How a column of text is kept.
enum class Keeping { kPlain, kPacked };

// A job's or study's state after the event at `position`.
struct Snapshot {
  static constexpr const char* kTable = "snapshots";

  std::string stream;
  Position position = 0;
  Millis time = 0;
  int64_t reducer_version = 0;
  int64_t of_study = 0;
  std::string state;
  int64_t checksum = sum();

  int64_t sum() const { return static_cast<int64_t>(stable_hash(state) ^ stable_hash(stream)) ^ position; }

  static void columns(auto& self, auto visit) {
    visit("time", self.time);
    visit("reducer_version", self.reducer_version);
    visit("of_study", self.of_study);
    visit("checksum", self.checksum);
    visit("state", self.state, Keeping::kPacked);
  }
};

// What one event tells.
struct TimelineRow {
  static constexpr const char* kTable = "timeline";

  std::string stream;
  Position position = 0;
  std::string entries;  // A JSON array.

  static void columns(auto& self, auto visit) { visit("entries", self.entries, Keeping::kPacked); }
  bool operator==(const TimelineRow&) const = default;
};

struct CurveName {
  std::string metric;
  std::string source;

  auto operator<=>(const CurveName&) const = default;
};

// What a curve gained between two snapshots. projections/curves.h explains the levels and the points.
struct CurveRow {
  static constexpr const char* kTable = "curves";

  std::string stream;
  Position position = 0;
  int64_t level = 0;
  CurveName curve;
  std::string points;

  static void columns(auto& self, auto visit) {
    visit("level", self.level);
    visit("name", self.curve.metric);
    visit("source", self.curve.source);
    visit("points", self.points, Keeping::kPacked);
  }
  bool operator==(const CurveRow&) const = default;
};

// To be listed here is all that such a table needs to be written, read, backed up, pruned, rebuilt and verified.
struct HistoryRows {
  std::vector<Snapshot> snapshots;
  std::vector<TimelineRow> timeline;
  std::vector<CurveRow> curves;

  static constexpr std::tuple kTables = {&HistoryRows::snapshots, &HistoryRows::timeline, &HistoryRows::curves};

  // Calls `visit` with the pointer to each member.
  static void for_each_table(auto visit) {
    std::apply([&](auto... table) { (visit(table), ...); }, kTables);
  }

  template <class Row>
  std::vector<Row>& of() {
    return this->*std::get<std::vector<Row> HistoryRows::*>(kTables);
  }

  void take(HistoryRows&& more) {
    for_each_table([&](auto table) { std::ranges::move(more.*table, std::back_inserter(this->*table)); });
  }
};

}  // namespace trainledger::storage
