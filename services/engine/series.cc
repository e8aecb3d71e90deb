#include "services/engine/series.h"

#include <cmath>
#include "services/engine/history.h"

namespace trainledger::engine {

Series::Series(const storage::Store& store, storage::CurveQuery stored, projections::CurvePoints recent, int64_t most)
    : store_(&store),
      query_(std::move(stored)),
      head_(projections::head_of(store, query_.stream, query_.curve, query_.until)),
      recent_(std::move(recent)) {
  total_ = head_.empty() ? 0 : head_.back().index + 1;
  for (projections::CurvePoint& point : recent_) point.index = total_++;
  query_.level = 0;
  if (most == 0 || total_ <= most) return;
  const auto is_broken = [](const projections::CurvePoint& point) { return !std::isfinite(point.number); };
  keeps_broken_ = most > 4 && (std::ranges::any_of(head_, is_broken) || std::ranges::any_of(recent_, is_broken));
  stretches_ = (most - 2) / (keeps_broken_ ? 3 : 2);
  // Every stretch has at least one whole run.
  while (query_.level < projections::kTopLevel &&
         2 * projections::run_length(query_.level + 1) <= (total_ - 2) / stretches_)
    ++query_.level;
}

std::optional<projections::CurvePoints> Series::next() {
  if (done_) return std::nullopt;
  projections::CurvePoints kept;
  if (query_.level != 0 && !head_.empty()) thin({head_.front()}, kept);
  const auto page = head_.empty() ? std::vector<storage::CurveRow>() : store_->curves(query_);
  for (const storage::CurveRow& row : page) {
    thin(projections::points_in(row, next_index_), kept);
    query_.after = row.position;
  }
  done_ = page.empty();
  if (!done_) return kept;
  thin(head_, kept);
  thin(recent_, kept);
  return kept;
}

// Points that were given before are passed over.
void Series::thin(const projections::CurvePoints& given, projections::CurvePoints& kept) {
  for (const projections::CurvePoint& point : given) {
    if (point.index < next_index_) continue;
    next_index_ = point.index + 1;
    for (; stretch_ < stretches_ && point.index > (total_ - 2) * (stretch_ + 1) / stretches_; ++stretch_) {
      if (of_stretch_.lowest && !keeps_broken_) of_stretch_.broken.reset();
      std::ranges::move(std::exchange(of_stretch_, {}).in_order(), std::back_inserter(kept));
    }
    if (point.index == 0 || stretch_ == stretches_) {
      kept.push_back(point);
    } else {
      of_stretch_.add(point);
    }
  }
}

JobCurves::JobCurves(const storage::Store& store, const std::string& job, std::string metric, Position until)
    : store_(&store),
      metric_(std::move(metric)),
      last_{.stream = job, .curve = {metric_, ""}, .level = projections::kHeadLevel} {
  std::tie(recent_, last_.until) = recent_points(store, job, until, metric_);
}

std::optional<Series> JobCurves::next(int64_t most) {
  auto name = last_.until == 0 ? std::nullopt : store_->next_curve(last_);
  if (name && !metric_.empty() && name->metric != metric_) name.reset();
  if (!recent_.empty() && (!name || recent_.begin()->first < *name)) name = recent_.begin()->first;
  if (!name) return std::nullopt;
  last_.curve = *name;
  auto recent = recent_.extract(*name);
  return Series(*store_, last_, recent ? std::move(recent.mapped()) : projections::CurvePoints(), most);
}

}  // namespace trainledger::engine
