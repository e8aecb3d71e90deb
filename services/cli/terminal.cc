#include "services/cli/terminal.h"

#include <re2/re2.h>

#include <cstdio>
#include <cstring>

#include "services/json/utf8.h"
#include "services/model/strings.h"
#include "services/render/yaml.h"

namespace trainledger::cli {
namespace {

[[noreturn]] void fail_to_write() {
  throw Error(Code::kUnavailable, std::string("cannot write the results: ") + std::strerror(errno));
}

}  // namespace

void print(std::string_view results) {
  if (std::fwrite(results.data(), 1, results.size(), stdout) != results.size()) fail_to_write();
}

void flush_results() {
  if (std::fflush(stdout) != 0) fail_to_write();
}

void print_value(const Json& value, const std::string& format) {
  print(format == "json" ? dump(value, 2) + "\n" : render::write_yaml(value));
}

void print_action(const std::string& kind, const std::string& name, const std::string& action) {
  print(lower(kind) + "/" + name + " " + action + "\n");
}

void tell(std::string_view message) { std::fputs((printable(message) + "\n").c_str(), stderr); }

std::string printable(std::string_view input) {
  static const RE2 kControl(R"(\x1b\[[\d;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x{9f}])");
  std::string output = to_utf8(input);
  RE2::GlobalReplace(&output, kControl, "");
  return output;
}

std::string without_steering(std::string output) {
  static const RE2 kSequence(R"((\x1b\[[\d;]*[mK])|\x1b(?:\[[\d;?]*[A-Za-z])?)", RE2::Latin1);
  RE2::GlobalReplace(&output, kSequence, R"(\1)");
  return output;
}

std::string shell_line(const Json& words) {
  static const RE2 kPlain(R"([\w@%+=:,./*-]+)");
  std::vector<std::string> typed;
  for (const Json& word : words)
    typed.push_back(RE2::FullMatch(text(word), kPlain) ? text(word)
                                                       : "'" + replace_all(text(word), "'", R"('\'')") + "'");
  return join(typed, " ");
}

std::string table(const std::vector<Row>& rows, std::string_view indent) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string output;
  for (const Row& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i)
      line += row[i] + std::string(i + 1 < row.size() ? widths[i] - row[i].size() + 2 : 0, ' ');
    std::ranges::replace(line, '\n', ' ');
    output += printable(line.substr(0, line.find_last_not_of(' ') + 1)) + "\n";
  }
  return output;
}

}  // namespace trainledger::cli
