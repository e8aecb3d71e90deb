#include "services/model/space.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "services/model/strings.h"

namespace trainledger {
namespace {

// Room for any double without an exponent.
using Digits = std::array<char, 768>;
constexpr int kMostDecimals = 400;

std::string shortest(double number, std::chars_format format) {
  Digits digits;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, format).ptr};
}

int decimals_of(double number) {
  if (number == std::floor(number)) return 0;
  const std::string spelt = shortest(number, std::chars_format::fixed);
  return static_cast<int>(spelt.size() - spelt.find('.') - 1);
}

double step_of(const Parameter& parameter) {
  return parameter.integer ? std::max(parameter.step, 1.0) : parameter.step;
}

double after_steps(const Parameter& parameter, double steps) {
  const double step = step_of(parameter);
  return round_decimals(std::fma(steps, step, parameter.min), std::max(decimals_of(parameter.min), decimals_of(step)));
}

std::optional<std::string> canonical_choice(const std::vector<std::string>& choices, const std::string& value) {
  if (std::ranges::find(choices, value) != choices.end()) return value;
  // JSON and YAML respell numbers: 1e-3 may come back as 0.001.
  const std::optional<double> number = parse_number(value);
  if (!number) return std::nullopt;
  const auto same = std::ranges::find_if(choices, [&](const auto& choice) { return parse_number(choice) == number; });
  return same == choices.end() ? std::nullopt : std::optional(*same);
}

}  // namespace

double Method::number(const std::string& setting, double fallback) const {
  const auto found = settings.find(setting);
  if (found == settings.end()) return fallback;
  const std::optional<double> value = parse_number(trim(found->second));
  return value && std::isfinite(*value) ? *value : fallback;
}

std::optional<uint64_t> count_steps(const Parameter& parameter) {
  const double step = step_of(parameter);
  const double largest = std::max(std::abs(parameter.min), std::abs(parameter.max));
  if (step <= largest * std::numeric_limits<double>::epsilon()) return std::nullopt;
  double steps = std::round(parameter.max / step - parameter.min / step);
  if (after_steps(parameter, steps) > parameter.max) steps -= 1;
  return static_cast<uint64_t>(std::max(steps, 0.0));
}

double nearest_value(const Parameter& parameter, double number) {
  number = std::fmin(std::fmax(number, parameter.min), parameter.max);
  if (const std::optional<uint64_t> last = count_steps(parameter)) {
    const double steps = std::round(2 * ((number / 2 - parameter.min / 2) / step_of(parameter)));
    number = after_steps(parameter, std::min(steps, static_cast<double>(*last)));
  }
  if (parameter.integer) number = std::round(number);
  return number == 0 ? 0 : number;  // Never -0.
}

double round_decimals(double number, int decimals) {
  if (decimals <= 0) return std::round(number);
  Digits digits;
  const auto written =
      std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, std::min(decimals, kMostDecimals));
  std::from_chars(digits.data(), written.ptr, number);
  return number;
}

std::string spell_value(const Parameter& parameter, double number) {
  const double value = nearest_value(parameter, number);
  // Exponents are a last resort: a shell cannot compare them, and YAML 1.1 reads 1e-05 as a string.
  const bool plain = parameter.integer || value == 0 || (std::abs(value) >= 1e-9 && std::abs(value) < 1e16);
  return shortest(value, plain ? std::chars_format::fixed : std::chars_format::scientific);
}

std::string first_value(const Parameter& parameter) {
  return parameter.choices.empty() ? spell_value(parameter, parameter.min) : parameter.choices.front();
}

bool is_active(const Parameter& parameter, const Assignment& earlier) {
  const auto parent = earlier.find(parameter.parent);
  return parameter.parent.empty() ||
         (parent != earlier.end() && std::ranges::count(parameter.parent_choices, parent->second) > 0);
}

std::optional<std::string> canonical_value(const Parameter& parameter, const std::string& value) {
  if (!parameter.choices.empty()) return canonical_choice(parameter.choices, value);
  const std::optional<double> number = parse_number(value);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  // Other tools add steps up in binary, so their 0.30000000000000004 is our 0.3.
  if (std::abs(nearest_value(parameter, *number) - *number) > 1e-9 * step_of(parameter)) return std::nullopt;
  return spell_value(parameter, *number);
}

}  // namespace trainledger
