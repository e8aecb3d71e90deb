#include "api/curves.h"

#include <fmt/core.h>

#include <cmath>
#include <deque>

#include "services/codec/writer.h"
#include "services/json/elements.h"
#include "services/model/strings.h"

namespace trainledger::api {
namespace {

constexpr int64_t kFewestPoints = 4;
constexpr int64_t kMostPoints = 100'000;

// An answer up to this size is sent whole.
constexpr size_t kWholeAnswerBytes = size_t{1} << 20U;

struct Point {
  size_t index = 0;
  Millis time = 0;
  int64_t attempt = 0;
  std::optional<int64_t> step;
  std::string value;
  double number = 0;
};

void for_each_point(const storage::CurveRow& row, const std::function<void(Point)>& visit) {
  const auto read = [&](simdjson::dom::element points) {
    for (const simdjson::dom::element point : points.get_array()) {
      const simdjson::dom::element step = point.at(2);
      const std::string_view value = point.at(3);
      visit({0, point.at(0), point.at(1), step.is_null() ? std::nullopt : std::optional(int64_t(step)),
             std::string(value), parse_number(value).value_or(NAN)});
    }
  };
  try {
    if (!visit_root(row.points, read)) throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
  } catch (const simdjson::simdjson_error&) {
    throw Error(Code::kInternal, "a stored curve is damaged; run `trainledger verify`");
  }
}

struct Extent {
  size_t points = 0;
  bool finite = true;
};

// Is given a series' points in order, and writes those that it keeps.
class Thinner {
 public:
  Thinner(Extent extent, size_t most)
      : total_(extent.points),
        keeps_broken_(most > kFewestPoints && !extent.finite),
        stretches_(most == 0 || total_ <= most ? 0 : (most - 2) / (keeps_broken_ ? 3 : 2)) {}

  void add(Point point, std::string& out) {
    point.index = next_++;
    if (stretches_ == 0 || point.index == 0 || next_ >= total_) return write(point, out);
    if (!std::isfinite(point.number)) {
      if (!broken_) broken_ = std::move(point);
    } else {
      if (!lowest_ || point.number < lowest_->number) lowest_ = point;
      if (!highest_ || point.number > highest_->number) highest_ = std::move(point);
    }
    if (next_ == 1 + (total_ - 2) * (stretch_ + 1) / stretches_) end_stretch(out);
  }

 private:
  void end_stretch(std::string& out) {
    if (lowest_ && !keeps_broken_) broken_.reset();
    std::map<size_t, Point> kept;
    for (auto* point : {&lowest_, &highest_, &broken_}) {
      if (const auto chosen = std::exchange(*point, std::nullopt)) kept[chosen->index] = *chosen;
    }
    for (const auto& [index, point] : kept) write(point, out);
    ++stretch_;
  }

  static void write(const Point& point, std::string& out) {
    out += fmt::format(R"({}{{"attempt":{},"step":{},"time":"{}","value":)", point.index == 0 ? "" : ",", point.attempt,
                       point.step ? std::to_string(*point.step) : "null", format_time(point.time));
    spell_text(out, point.value);
    out += '}';
  }

  size_t total_;
  bool keeps_broken_;
  size_t stretches_;  // 0 keeps every point.
  size_t next_ = 0;
  size_t stretch_ = 0;
  std::optional<Point> lowest_, highest_, broken_;
};

// Reads each job's rows twice: first to measure its series, then to write them.
class SeriesWriter {
 public:
  SeriesWriter(const storage::Store& store, std::vector<WantedCurves> wanted, storage::CurveQuery query, size_t most)
      : store_(&store), wanted_(std::move(wanted)), query_(std::move(query)), most_(most) {}

  bool done() const { return done_; }

  std::string next(size_t bytes) {
    std::string out;
    while (!done_ && out.size() < bytes) {
      if (!page_.empty()) {
        write_row(out);
      } else if (!read_page()) {
        out += thinner_ ? "]}]}" : "]}";
        done_ = true;
      }
    }
    return out;
  }

 private:
  bool read_page() {
    for (; job_ < wanted_.size(); ++job_, query_.after.reset()) {
      if (!query_.after) measure();
      std::ranges::move(store_->curves(query_), std::back_inserter(page_));
      if (!page_.empty()) return true;
    }
    return false;
  }

  void measure() {
    query_.stream = wanted_[job_].job;
    extents_.clear();
    storage::scan_curves(*store_, query_, [&](const storage::CurveRow& row) {
      Extent& extent = extents_[{row.name, row.source}];
      for_each_point(
          row, [&](const Point& point) { extent = {extent.points + 1, extent.finite && std::isfinite(point.number)}; });
    });
  }

  void write_row(std::string& out) {
    storage::CurveRow& row = page_.front();
    if (const auto& last = query_.after; !last || last->name != row.name || last->source != row.source) {
      const Extent extent = extents_[{row.name, row.source}];
      out += fmt::format(R"({}{{{}"name":{},"source":{},"total":{},"points":[)", thinner_ ? "]}," : "",
                         wanted_[job_].more_fields, dump(row.name), dump(row.source), extent.points);
      thinner_.emplace(extent, most_);
    }
    for_each_point(row, [&](Point point) { thinner_->add(std::move(point), out); });
    query_.after = std::move(row);
    page_.pop_front();
  }

  const storage::Store* store_;
  std::vector<WantedCurves> wanted_;
  storage::CurveQuery query_;
  size_t most_;
  size_t job_ = 0;
  std::map<std::pair<std::string, std::string>, Extent> extents_;  // Of that job, by name and source.
  std::deque<storage::CurveRow> page_;
  std::optional<Thinner> thinner_;  // Of the series that is open.
  bool done_ = false;
};

}  // namespace

size_t most_points(const Call& call, size_t fallback) {
  return static_cast<size_t>(
      call.number("points", kFewestPoints, kMostPoints).value_or(static_cast<int64_t>(fallback)));
}

Response series_response(const storage::Store& store, std::vector<WantedCurves> wanted, const std::string& metric,
                         Position until, size_t most) {
  // Both readings must see the same points, although the job goes on.
  SeriesWriter writer(store, std::move(wanted), {.name = metric, .until = std::min(until, store.head().position)},
                      most);
  Response response{.body = R"({"series":[)" + writer.next(kWholeAnswerBytes)};
  if (writer.done()) return response;
  response.more = [writer = std::move(writer)]() mutable {
    return writer.done() ? std::nullopt : std::optional(writer.next(kPieceBytes));
  };
  return response;
}

}  // namespace trainledger::api
