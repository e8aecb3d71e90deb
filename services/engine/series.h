#pragma once

#include "services/projections/curves.h"

// Reading curves, a page at a time.
namespace trainledger::engine {

// One curve's points in order, thinned to `most`; 0 keeps all. A thinned one keeps its first, its last, and from each
// of equal stretches the lowest, the highest and one that is not finite. A long one has them from a level of short
// runs.
class Series {
 public:
  // `recent` are those after the snapshot at `stored.until`.
  Series(const storage::Store& store, storage::CurveQuery stored, projections::CurvePoints recent, int64_t most);

  const storage::CurveName& name() const { return query_.curve; }
  int64_t total() const { return total_; }

  // Some more of them; nothing at the end.
  std::optional<projections::CurvePoints> next();

 private:
  void thin(const projections::CurvePoints& given, projections::CurvePoints& kept);

  const storage::Store* store_;
  storage::CurveQuery query_;
  projections::CurvePoints head_, recent_;
  int64_t total_ = 0;
  bool keeps_broken_ = false;
  int64_t stretches_ = 0;  // 0 keeps every point.
  int64_t stretch_ = 0;
  projections::Extremes of_stretch_;
  int64_t next_index_ = 0;
  bool done_ = false;
};

// A job's curves as of a position, by name. With `metric`, only its curves.
class JobCurves {
 public:
  JobCurves(const storage::Store& store, const std::string& job, std::string metric, Position until);

  std::optional<Series> next(int64_t most);

 private:
  const storage::Store* store_;
  std::string metric_;
  storage::CurveQuery last_;  // Of the curve that was given last.
  projections::NewPoints recent_;
};

}  // namespace trainledger::engine
