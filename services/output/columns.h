#pragma once

#include "services/output/line.h"

namespace trainledger::output {

// A table whose names stand in a heading, and whose values stand in the rows below it.
class Columns {
 public:
  // For a line that has no readings of its own: it may be a heading, or a row whose values are then added to `line`.
  void read(std::string_view text, const std::vector<Token>& tokens, Names& names, Line& line);

 private:
  void read_heading(std::string_view text);
  void read_row(const std::vector<Token>& tokens, Names& names, Line& line);

  std::vector<std::string> headings_;
  bool has_commas_ = false;
  bool has_rows_ = false;
  std::string heading_line_;
  std::string row_;
  std::vector<Token> cells_;
};

}  // namespace trainledger::output
