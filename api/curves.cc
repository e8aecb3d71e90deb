#include "api/curves.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <cmath>
#include <span>

#include "services/model/strings.h"

namespace trainledger::api {
namespace {

using Rows = std::span<const storage::CurveRow>;

constexpr int64_t kFewestPoints = 4;
constexpr int64_t kMostPoints = 100'000;

struct Point {
  Millis time = 0;
  int64_t attempt = 0;
  std::optional<int64_t> step;
  std::string value;
};

std::vector<Point> read_points(Rows rows) {
  std::vector<Point> points;
  simdjson::dom::parser parser;
  try {
    for (const storage::CurveRow& row : rows) {
      for (const simdjson::dom::element point : parser.parse(row.points).get_array()) {
        const simdjson::dom::element step = point.at(2);
        points.push_back({point.at(0), point.at(1), step.is_null() ? std::nullopt : std::optional(int64_t(step)),
                          std::string(std::string_view(point.at(3)))});
      }
    }
  } catch (const simdjson::simdjson_error&) {
    throw Error(Code::kInternal, "a stored curve is damaged; run `trainledger verify`");
  }
  return points;
}

std::vector<Point> thinned(std::vector<Point> points, size_t most) {
  if (most == 0 || points.size() <= most) return points;
  std::vector<double> values;
  values.reserve(points.size());
  for (const Point& point : points) values.push_back(parse_number(point.value).value_or(NAN));
  const size_t per_stretch =
      most > kFewestPoints && !std::ranges::all_of(values, [](double value) { return std::isfinite(value); }) ? 3 : 2;
  const size_t stretches = (most - 2) / per_stretch;
  const size_t inner = points.size() - 2;
  std::set<size_t> kept = {0, points.size() - 1};
  for (size_t stretch = 0; stretch < stretches; ++stretch) {
    std::optional<size_t> lowest, highest, broken;
    for (size_t i = 1 + inner * stretch / stretches; i < 1 + inner * (stretch + 1) / stretches; ++i) {
      if (!std::isfinite(values[i])) {
        broken = broken.value_or(i);
        continue;
      }
      if (!lowest || values[i] < values[*lowest]) lowest = i;
      if (!highest || values[i] > values[*highest]) highest = i;
    }
    for (const auto& index : {lowest, highest, per_stretch == 3 || !lowest ? broken : std::nullopt}) {
      if (index) kept.insert(*index);
    }
  }
  std::vector<Point> few;
  few.reserve(kept.size());
  for (const size_t index : kept) few.push_back(std::move(points[index]));
  return few;
}

}  // namespace

size_t most_points(const Call& call, size_t fallback) {
  return static_cast<size_t>(
      call.number("points", kFewestPoints, kMostPoints).value_or(static_cast<int64_t>(fallback)));
}

// Written as text: a curve can have a million points.
void append_series(std::string& body, const std::vector<storage::CurveRow>& rows, size_t most,
                   std::string_view more_fields) {
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end = std::find_if(first, rows.end(), [&](const storage::CurveRow& row) {
      return row.name != first->name || row.source != first->source;
    });
    std::vector<Point> points = read_points({first, end});
    body += fmt::format(R"({}{{{}"name":{},"source":{},"total":{},"points":[)", body.back() == '[' ? "" : ",",
                        more_fields, dump(first->name), dump(first->source), points.size());
    for (const Point& point : thinned(std::move(points), most)) {
      body += fmt::format(R"({}{{"attempt":{},"step":{},"time":"{}","value":{}}})", body.back() == '[' ? "" : ",",
                          point.attempt, point.step ? std::to_string(*point.step) : "null", format_time(point.time),
                          dump(point.value));
    }
    body += "]}";
    first = end;
  }
}

}  // namespace trainledger::api
