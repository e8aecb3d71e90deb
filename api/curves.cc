#include "api/curves.h"

#include <fmt/core.h>

#include "services/engine/series.h"
#include "services/json/elements.h"

namespace trainledger::api {
namespace {

constexpr int64_t kFewestPoints = 4;
constexpr int64_t kMostPoints = 100'000;

// An answer up to this size is sent whole.
constexpr size_t kWholeAnswerBytes = size_t{1} << 20U;

class SeriesWriter {
 public:
  SeriesWriter(const storage::Store& store, std::vector<WantedCurves> wanted, std::string metric, Position until,
               size_t most)
      : store_(&store),
        wanted_(std::move(wanted)),
        metric_(std::move(metric)),
        until_(until),
        most_(static_cast<int64_t>(most)) {}

  bool done() const { return job_ > wanted_.size(); }

  std::string next(size_t bytes) {
    std::string out;
    while (!done() && out.size() < bytes) {
      if (written_ < points_.size()) {
        write_point(points_[written_++], out);
      } else if (auto more = series_ ? series_->next() : std::nullopt) {
        points_ = std::move(*more);
        written_ = 0;
      } else {
        begin_next_series(out);
      }
    }
    return out;
  }

 private:
  void begin_next_series(std::string& out) {
    const bool follows_another = std::exchange(has_begun_, true);
    if (follows_another) out += "]}";
    for (; job_ < wanted_.size(); ++job_, curves_.reset()) {
      if (begin_imported_series(follows_another, out)) return;
      if (wanted_[job_].job.empty()) continue;
      if (!curves_) curves_.emplace(*store_, wanted_[job_].job, metric_, until_);
      series_ = curves_->next(most_);
      if (!series_) continue;
      out += fmt::format(R"({}{{{}"name":{},"source":{},"total":{},"points":[)", follows_another ? "," : "",
                         wanted_[job_].more_fields, dump(series_->name().metric), dump(series_->name().source),
                         series_->total());
      return;
    }
    out += "]}";
    ++job_;
  }

  // False if it lacks the metric.
  bool begin_imported_series(bool follows_another, std::string& out) {
    projections::CurvePoints all;
    for (const Sample& sample : wanted_[job_].imported) {
      if (sample.metrics.contains(metric_)) all.push_back({sample.time, 1, {}, sample.metrics.at(metric_)});
    }
    const int64_t total = std::ssize(all), shown = most_ == 0 ? total : std::min(total, most_);
    if (total == 0) return false;
    series_.reset();
    points_.clear();
    written_ = 0;
    for (int64_t i = 0; i < shown; ++i)
      points_.emplace_back(all[i * (total - 1) / std::max<int64_t>(shown - 1, 1)]).index = i;
    out += fmt::format(R"({}{{{}"name":{},"source":"katib","total":{},"points":[)", follows_another ? "," : "",
                       wanted_[job_].more_fields, dump(metric_), total);
    wanted_[job_] = {};  // So that the next call passes it.
    return true;
  }

  static void write_point(const projections::CurvePoint& point, std::string& out) {
    out += fmt::format(R"({}{{"attempt":{},"step":{},"time":"{}","value":)", point.index == 0 ? "" : ",", point.attempt,
                       point.step ? std::to_string(*point.step) : "null", format_time(point.time));
    spell_text(out, point.value);
    out += '}';
  }

  const storage::Store* store_;
  std::vector<WantedCurves> wanted_;
  std::string metric_;
  Position until_;
  int64_t most_;
  size_t job_ = 0;
  bool has_begun_ = false;
  std::optional<engine::JobCurves> curves_;  // Of that job.
  std::optional<engine::Series> series_;     // The one that is open.
  projections::CurvePoints points_;
  size_t written_ = 0;  // Of those.
};

}  // namespace

size_t most_points(const Call& call, size_t fallback) {
  return static_cast<size_t>(
      call.number("points", kFewestPoints, kMostPoints).value_or(static_cast<int64_t>(fallback)));
}

Response series_response(const storage::Store& store, std::vector<WantedCurves> wanted, const std::string& metric,
                         Position until, size_t most) {
  SeriesWriter writer(store, std::move(wanted), metric, until, most);
  Response response{.body = R"({"series":[)" + writer.next(kWholeAnswerBytes)};
  if (writer.done()) return response;
  response.more = [writer = std::move(writer)]() mutable {
    return writer.done() ? std::nullopt : std::optional(writer.next(kPieceBytes));
  };
  return response;
}

}  // namespace trainledger::api
