#include "services/model/time.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <chrono>

namespace trainledger {

std::optional<Millis> parse_time(std::string_view input) {
  static const RE2 kPattern(
      R"((\d{4})-(\d\d)-(\d\d)[Tt]([01]\d|2[0-3]):([0-5]\d):([0-5]\d|60)(?:\.(\d{1,3})\d*)?(?:[Zz]|([+-][0-2]\d):([0-5]\d)))");
  int year = 0, hour = 0, minute = 0, second = 0;
  unsigned month = 0, day = 0;
  std::string fraction, offset_hours, offset_minutes;
  if (!RE2::FullMatch({input.data(), input.size()}, kPattern, &year, &month, &day, &hour, &minute, &second, &fraction,
                      &offset_hours, &offset_minutes)) {
    return std::nullopt;
  }
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month), std::chrono::day(day)};
  if (!date.ok()) return std::nullopt;
  fraction.resize(3, '0');
  Millis time = std::chrono::sys_days(date).time_since_epoch().count() * 24 * kHour + hour * kHour + minute * kMinute +
                second * kSecond + std::stoi(fraction);
  if (!offset_hours.empty()) {
    time -= std::stoi(offset_hours) * kHour + std::stoi(offset_hours[0] + offset_minutes) * kMinute;
  }
  return time;
}

std::string format_time(Millis time) {
  const std::chrono::sys_time<std::chrono::milliseconds> point{std::chrono::milliseconds(time)};
  const auto day = std::chrono::floor<std::chrono::days>(point);
  const std::chrono::year_month_day date(day);
  const Millis rest = (point - day).count();
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), rest / kHour,
                     rest / kMinute % 60, rest / kSecond % 60,
                     rest % kSecond == 0 ? "" : fmt::format(".{:03}", rest % kSecond));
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
