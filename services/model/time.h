#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainledger {

// Milliseconds: a duration, or a time since the Unix epoch, where 0 means "not set".
using Millis = int64_t;

inline constexpr Millis kSecond = 1000;
inline constexpr Millis kMinute = 60 * kSecond;
inline constexpr Millis kHour = 60 * kMinute;
inline constexpr Millis kDay = 24 * kHour;

// Lines of output, each with its time and its line feed.
using TimedLines = std::vector<std::pair<Millis, std::string>>;

// RFC 3339, with any offset and fraction.
std::optional<Millis> parse_time(std::string_view input);

// RFC 3339 in UTC; the fraction is left out when it is zero.
std::string format_time(Millis time);

// "90s", "15m", "1h30m", "250ms", or a bare number of seconds.
std::optional<Millis> parse_duration(std::string_view input);

// The two largest units, such as "3m12s".
std::string format_duration(Millis duration);

// The earlier of two times, ignoring one that is not set.
constexpr Millis earliest(Millis a, Millis b) { return a == 0 || (b != 0 && b < a) ? b : a; }

// As precise as Kubernetes keeps a time.
inline Millis whole_seconds(Millis time) { return time - time % kSecond; }

}  // namespace trainledger
