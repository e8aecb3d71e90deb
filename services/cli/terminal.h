#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace trainledger::cli {

// Writes to stdout as it is. Both throw if the results cannot be written.
void print(std::string_view results);
void flush_results();

// As JSON if `format` says so, else as YAML.
void print_value(const nlohmann::json& value, const std::string& format);

// "trainjob/train suspended"
void print_action(const std::string& kind, const std::string& name, const std::string& action);

// One line on stderr.
void tell(std::string_view message);

// Without the control characters by which a job's text could steer the terminal. Tabs and line feeds stay.
std::string printable(std::string_view input);

// Lets colours and a progress bar's carriage returns through, but no other escape sequence.
std::string without_steering(std::string output);

// A list of words as one would type them.
std::string shell_line(const nlohmann::json& words);

using Row = std::vector<std::string>;
std::string table(const std::vector<Row>& rows, std::string_view indent = "");

}  // namespace trainledger::cli
