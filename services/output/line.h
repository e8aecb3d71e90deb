#pragma once

#include "services/output/names.h"
#include "services/output/tokens.h"

namespace trainledger::output {

// "10/200", or a count without a total.
struct Count {
  int64_t done = 0;
  int64_t total = 0;
};
std::optional<Count> count_in(const Token& token);

struct Reading {
  enum Form : uint8_t {
    kLoose,     // name: value
    kAssigned,  // name=value, or a dictionary's entry
    kBare,      // name value
    kArgument   // As in Namespace(name=value).
  };
  Name* name;
  Token value;
  Form form = kLoose;
  Split split = Split::kNone;  // As the words before it say.
};

// What one line says, before anything is known of those around it.
struct Line {
  std::vector<Reading> readings;
  std::optional<Count> step;     // By its name.
  std::optional<int64_t> index;  // A bare number that may be the step, as in "[10]".
  std::optional<Count> counter;  // A bar's, or another that has no name.
  std::optional<Reading> epoch;
  int step_precedence = 0;
  bool step_is_assigned = false;  // It stands after a colon or an equals sign.
  bool step_in_sentence = false;
  bool step_is_plural = false;
  bool is_bar = false;
  bool has_label = false;      // Of a bar: there are words before it.
  bool has_version = false;    // Lightning's v_num.
  Split split = Split::kNone;  // As a word says that is no part of a name.
  bool is_warning = false;     // By its logger's level.
  bool begins_traceback = false;
  bool is_diagnostic = false;  // An exception, a warning or a library's own log.

  void clear();
  void add(const Reading& reading);
};

void parse_line(const std::vector<Token>& tokens, Names& names, Line& line);

}  // namespace trainledger::output
