#include "services/model/time.h"

#include <fmt/compile.h>
#include <re2/re2.h>

#include <algorithm>
#include <chrono>

namespace trainledger {

namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// In `shape`, a 9 stands for any digit.
bool has_shape(std::string_view input, std::string_view shape) {
  return std::ranges::equal(input, shape, [](char given, char wanted) {
    return wanted == '9' ? is_digit(given) : given == wanted || (given == 't' && wanted == 'T');
  });
}

int number_in(std::string_view digits) {
  int number = 0;
  for (const char digit : digits) number = number * 10 + (digit - '0');
  return number;
}

std::optional<Millis> offset_in(std::string_view zone) {
  if (zone == "Z" || zone == "z") return 0;
  if ((!has_shape(zone, "+99:99") && !has_shape(zone, "-99:99")) || zone[1] > '2' || zone[4] > '5') return std::nullopt;
  return (zone[0] == '-' ? -1 : 1) * (number_in(zone.substr(1, 2)) * kHour + number_in(zone.substr(4)) * kMinute);
}

}  // namespace

// Without a regular expression, since every event holds several times.
std::optional<Millis> parse_time(std::string_view input) {
  constexpr std::string_view kShape = "9999-99-99T99:99:99";
  if (!has_shape(input.substr(0, kShape.size()), kShape)) return std::nullopt;
  const auto part = [&](size_t at, size_t length = 2) { return number_in(input.substr(at, length)); };
  const std::chrono::year_month_day date{std::chrono::year(part(0, 4)), std::chrono::month(part(5)),
                                         std::chrono::day(part(8))};
  if (!date.ok() || part(11) > 23 || part(14) > 59 || part(17) > 60) return std::nullopt;
  Millis time = std::chrono::sys_days(date).time_since_epoch().count() * 24 * kHour + part(11) * kHour +
                part(14) * kMinute + part(17) * kSecond;

  size_t zone = kShape.size();
  if (has_shape(input.substr(zone, 2), ".9")) {
    ++zone;
    for (Millis unit = 100; zone < input.size() && is_digit(input[zone]); unit /= 10, ++zone)
      time += part(zone, 1) * unit;
  }
  const auto offset = offset_in(input.substr(zone));
  return offset ? std::optional(time - *offset) : std::nullopt;
}

std::string format_time(Millis time) {
  const std::chrono::sys_time<std::chrono::milliseconds> point{std::chrono::milliseconds(time)};
  const auto day = std::chrono::floor<std::chrono::days>(point);
  const std::chrono::year_month_day date(day);
  const Millis rest = (point - day).count();
  // Compiled, since every summary and every line of an export holds several times.
  std::string text =
      fmt::format(FMT_COMPILE("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}"), static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), rest / kHour,
                  rest / kMinute % 60, rest / kSecond % 60, rest % kSecond);
  if (rest % kSecond == 0) text.resize(text.size() - 4);
  text += 'Z';
  return text;
}

std::optional<Millis> parse_duration(std::string_view input) {
  static const RE2 kPart(R"((\d{1,9}(?:\.\d+)?)(ms|s|m|h|d|$))");
  re2::StringPiece rest(input.data(), input.size());
  double total = 0;
  double amount = 0;
  std::string unit;
  while (!rest.empty() && RE2::Consume(&rest, kPart, &amount, &unit)) {
    const Millis size = unit == "ms"  ? 1
                        : unit == "m" ? kMinute
                        : unit == "h" ? kHour
                        : unit == "d" ? 24 * kHour
                                      : kSecond;
    total += amount * static_cast<double>(size);
  }
  if (input.empty() || !rest.empty() || total > 1e15) return std::nullopt;
  return static_cast<Millis>(total);
}

std::string format_duration(Millis duration) {
  const int64_t seconds = std::max<Millis>(duration, 0) / kSecond;
  if (seconds < 60) return fmt::format("{}s", seconds);
  if (seconds < 3600) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  if (seconds < 86400) return fmt::format("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{}d{:02}h", seconds / 86400, seconds / 3600 % 24);
}

}  // namespace trainledger
