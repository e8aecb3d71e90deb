#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The pieces of one line of output.
namespace trainledger::output {

struct Token {
  enum Kind : uint8_t {
    kWord,      // Or a quoted key, without its quotes.
    kNumber,    // Without its unit.
    kFraction,  // 10/200
    kSign,      // One character of punctuation.
    kBar,       // tqdm's "25%|###   |", or its "100it" if it has no total.
    kRule,      // A drawn line, such as "=====".
    kOther,     // A time, a date, a version, an address, a path or a flag.
    kEnd
  };
  // The space before a token. A tab is wide.
  enum Gap : uint8_t { kTight, kSpace, kWide };

  std::string_view text;
  Kind kind = kEnd;
  Gap gap = kWide;
  bool whole = false;   // Of a number: it has only digits.
  bool quoted = false;  // Of a word.
  char scale = 0;       // The k or M after a number.
  float unit = 0;       // In seconds or bytes, if it is one of time or of size.

  bool is(char sign) const { return kind == kSign && text.front() == sign; }
};

// After the last of a line's tokens come this many of `kEnd`, so that looking ahead needs no check.
inline constexpr size_t kLookAhead = 8;

// Replaces `tokens` with those of the line, in one pass.
void tokenize(std::string_view line, std::vector<Token>& tokens);

// A number as it was printed, without the commas between its thousands and with its scale applied.
std::string number_text(const Token& number);

// The line without a terminal's escape sequences and control characters. `room` holds it if it had any.
std::string_view plain_text(std::string_view line, std::string& room);

}  // namespace trainledger::output
