#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace trainledger {

// One dimension of a search space: a list of choices, or a range of numbers with both ends included.
struct Parameter {
  std::string name;
  std::vector<std::string> choices;
  bool ordered = false;  // Katib's "discrete": neighbours in the list are alike.
  double min = 0;
  double max = 0;
  double step = 0;  // Counted from `min`. 0 is any value; an integer has at least 1.
  bool integer = false;
  bool log = false;
  bool normal = false;  // Centred on the middle, with a sixth of the range as its deviation, and cut off at the ends.

  // A conditional parameter counts only while an earlier one has one of these choices.
  std::string parent;
  std::vector<std::string> parent_choices;

  bool operator==(const Parameter&) const = default;
};

using Space = std::vector<Parameter>;

// Values by parameter, spelt as the trial gets them.
using Assignment = std::map<std::string, std::string>;

// A sampler or pruner. docs/tuning.md lists the names and settings; admission has checked both.
struct Method {
  std::string name;
  std::map<std::string, std::string> settings;

  double number(const std::string& setting, double fallback) const;
  bool operator==(const Method&) const = default;
};

// How many whole steps fit in the range; nothing if it has no step, or one too fine for a double.
std::optional<uint64_t> count_steps(const Parameter& parameter);

// The range's value that is nearest to `number`. Steps add up as decimals do: three of 0.1 make 0.3.
double nearest_value(const Parameter& parameter, double number);

// `number` without the digits that are more than `decimals` places after the point.
double round_decimals(double number, int decimals);

// The one spelling of the range's value that is nearest to `number`.
std::string spell_value(const Parameter& parameter, double number);

// Its first choice, or its lowest value.
std::string first_value(const Parameter& parameter);

// Whether the parameter counts beside these values of the earlier ones.
bool is_active(const Parameter& parameter, const Assignment& earlier);

// The one spelling of `value`; nothing if the parameter cannot take it.
std::optional<std::string> canonical_value(const Parameter& parameter, const std::string& value);

}  // namespace trainledger
