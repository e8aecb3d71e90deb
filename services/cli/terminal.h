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

using Row = std::vector<std::string>;
std::string table(const std::vector<Row>& rows, std::string_view indent = "");

}  // namespace trainledger::cli
