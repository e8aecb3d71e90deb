#pragma once

#include "services/reduce/reduce.h"
#include "storage/store.h"

// A curve is stored at several levels, so that a chart reads about as many points as it shows. Level 0 has every point.
// Each higher one has the extremes of runs of equal length. The head has the first point, the first that is not finite,
// the extremes of the runs that are not finished, and the last point.
namespace trainledger::projections {

inline constexpr int64_t kHeadLevel = -1;
inline constexpr int64_t kTopLevel = 8;

// How many points one run of a level stands for: 1, 16, 64, 256 and so on.
constexpr int64_t run_length(int64_t level) { return level == 0 ? 1 : int64_t{4} << (2 * level); }

struct CurvePoint {
  Millis time = 0;
  int64_t attempt = 0;
  std::optional<int64_t> step;
  std::string value;
  int64_t index = 0;  // In its curve.
  double number = 0;
};
using CurvePoints = std::vector<CurvePoint>;

// The points that stand for a run: its lowest, its highest and its first that is not finite.
struct Extremes {
  std::optional<CurvePoint> lowest, highest, broken;

  void add(const CurvePoint& point);
  CurvePoints in_order() const;
};

// The points of level 0 bear no index, and are counted from `first_index`.
CurvePoints points_in(const storage::CurveRow& row, int64_t first_index = 0);

// The curve's head by a position; empty if it has no row by then.
CurvePoints head_of(const storage::Store& store, const std::string& stream, const storage::CurveName& curve,
                    Position until);

// What samples add to each curve, without the points' indexes.
using NewPoints = std::map<storage::CurveName, CurvePoints>;
// With `metric`, only to its curves.
void add_points(const std::vector<reduce::Point>& samples, NewPoints& curves, std::string_view metric = "");

// One curve as it grows.
class CurveWriter {
 public:
  explicit CurveWriter(const CurvePoints& head);

  // Adds the rows of all levels that these points change. `row` says whose they are.
  void write(CurvePoints points, storage::CurveRow row, storage::HistoryRows& rows);

 private:
  int64_t count_ = 0;
  std::optional<CurvePoint> first_, first_broken_;
  std::array<Extremes, kTopLevel + 1> open_;  // By level: of its unfinished run, without that of the level below.
};

}  // namespace trainledger::projections
