#include "services/output/tokens.h"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include "services/model/strings.h"

namespace trainledger::output {
namespace {

enum Class : uint8_t { kDigit = 1, kLetter = 2, kJoiner = 4, kBreak = 8 };

constexpr auto kClasses = [] {
  std::array<uint8_t, 256> classes{};
  for (int c = '0'; c <= '9'; ++c) classes[c] = kDigit;
  for (int c = 'a'; c <= 'z'; ++c) classes[c] = classes[c - 'a' + 'A'] = kLetter;
  // In UTF-8 these begin the letters of alphabets and of Chinese, and not the symbols that draw bars.
  for (int c = 0xC3; c <= 0xED; ++c) classes[c] = c <= 0xDF || c >= 0xE4 ? kLetter : 0;
  classes['_'] = kLetter;
  for (const char c : std::string_view("./@-")) classes[c] = kJoiner;
  for (const char c : std::string_view(" \t,;|()[]{}<>\"'")) classes[c] = kBreak;
  classes[0] = kBreak;
  return classes;
}();

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr size_t kLongestKey = 64;
constexpr size_t kLongestBar = 1000;

bool is(char c, unsigned classes) { return (kClasses[static_cast<unsigned char>(c)] & classes) != 0; }
bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; }

// In seconds or bytes; 0 for another unit, and nothing if it is no unit.
std::optional<float> size_of_unit(std::string_view unit) {
  static constexpr std::array<std::pair<std::string_view, float>, 29> kUnits = {
      {{"s", 1},     {"ms", 1e-3F}, {"us", 1e-6F}, {"µs", 1e-6F},    {"ns", 1e-9F},    {"sec", 1},
       {"secs", 1},  {"m", 60},     {"min", 60},   {"h", 3600},      {"kB", 1e3F},     {"KB", 1e3F},
       {"MB", 1e6F}, {"GB", 1e9F},  {"TB", 1e12F}, {"KiB", 0x1p10F}, {"MiB", 0x1p20F}, {"GiB", 0x1p30F},
       {"x", 0},     {"dB", 0},     {"k", 0},      {"K", 0},         {"M", 0},         {"G", 0},
       {"T", 0},     {"B", 0},      {"Mb", 0},     {"Gb", 0},        {"W", 0}}};
  if (contains(unit, "/")) return 0;
  const auto* found = std::ranges::find(kUnits, unit, &std::pair<std::string_view, float>::first);
  return found == kUnits.end() ? std::nullopt : std::optional(found->second);
}

class Scanner {
 public:
  Scanner(std::string_view line, std::vector<Token>& tokens) : line_(line), tokens_(tokens) {}

  // False at the end of the line.
  bool skip_space() {
    gap_ = next_ == 0 ? Token::kWide : Token::kTight;
    for (; at(next_) == ' ' || at(next_) == '\t'; ++next_)
      gap_ = gap_ == Token::kTight && at(next_) == ' ' ? Token::kSpace : Token::kWide;
    return next_ < line_.size();
  }

  void take() {
    const char first = at(next_);
    if (is(first, kLetter)) return void(cut(Token::kWord, word_end(next_)));
    const char second = at(next_ + 1);
    const bool follows_value = gap_ == Token::kTight && tokens_.back().kind != Token::kSign;
    const bool is_signed = (first == '-' || first == '+') && !follows_value;
    const size_t digits = next_ + (is_signed ? 1 : 0);
    if (is(at(digits), kDigit) || (at(digits) == '.' && is(at(digits + 1), kDigit) && !follows_value)) {
      number(digits);
    } else if (is_signed && (rest(digits).starts_with("inf") || rest(digits).starts_with("Inf") ||
                             rest(digits).starts_with("nan"))) {
      cut(Token::kWord, word_end(digits));
    } else if ((first == '/' && !follows_value && !is(second, kBreak)) ||
               (first == ':' && second == '/' && at(next_ + 2) == '/') ||
               (is_signed && second == '-' && is(at(next_ + 2), kLetter))) {
      cut(Token::kOther, std::min(line_.find_first_of(" \t\"'", next_), line_.size()));
    } else if (const size_t end = first == '"' || first == '\'' ? key_end() : 0; end != 0) {
      ++next_;
      cut(Token::kWord, end);
      tokens_.back().quoted = true;
      ++next_;
    } else {
      sign();
    }
  }

 private:
  char at(size_t index) const { return index < line_.size() ? line_[index] : '\0'; }
  std::string_view rest(size_t index) const { return line_.substr(std::min(index, line_.size())); }

  size_t skip(size_t index, unsigned classes) const {
    while (is(at(index), classes)) ++index;
    return index;
  }

  Token& cut(Token::Kind kind, size_t end) {
    const size_t begin = std::exchange(next_, end);
    Token& token = tokens_.emplace_back();
    token.text = {line_.data() + begin, end - begin};
    token.kind = kind;
    token.gap = gap_;
    return token;
  }

  // To the next space or bracket.
  Token& other(size_t end) {
    while (!is(at(end), kBreak) || (at(end) == ',' && is(at(end + 1), kDigit))) ++end;
    return cut(Token::kOther, end);
  }

  size_t word_end(size_t end) const {
    for (;;) {
      end = skip(end, kLetter | kDigit);
      const bool possessive = at(end) == '\'' && at(end + 1) == 's' && at(end + 2) == ' ';
      if (!is_continuation(at(end)) && !possessive && !(is(at(end), kJoiner) && is(at(end + 1), kLetter | kDigit)))
        return at(end) == '%' ? end + 1 : end;
      ++end;
    }
  }

  // Of the closing quote, if a dictionary's key begins here; else 0.
  size_t key_end() const {
    const size_t length = line_.substr(next_ + 1, kLongestKey + 1).find(at(next_));
    const bool is_key = length != std::string_view::npos && length > 0 && at(next_ + length + 2) == ':';
    return is_key ? next_ + 1 + length : 0;
  }

  Token& sign() {
    if (at(next_) == '\xE2' && (rest(next_).starts_with("│") || rest(next_).starts_with("┃"))) {
      Token& border = cut(Token::kSign, next_ + std::string_view("│").size());
      border.text = "|";
      return border;
    }
    const auto draws = [&](size_t index) { return static_cast<signed char>(at(index)) < 0 && !is(at(index), kLetter); };
    size_t end = next_ + 1;
    if (draws(next_)) {
      while (draws(end)) ++end;
      return cut(end - next_ > 2 * std::string_view("━").size() ? Token::kRule : Token::kSign, end);
    }
    if (!is(at(next_), kBreak)) {
      while (at(end) == at(next_)) ++end;
    }
    return cut(end - next_ > 1 ? Token::kRule : Token::kSign, end);
  }

  size_t integer_end(size_t digits) const {
    size_t end = skip(digits, kDigit);
    if (end - digits > 3 || at(digits) == '0') return end;
    while (at(end) == ',' && skip(end + 1, kDigit) == end + 4) end += 4;
    return end;
  }

  // Of the total, if "/ 200" follows; else 0.
  size_t total_end(size_t end) const {
    if (at(end) == ' ' && at(end + 1) == '/') ++end;
    if (at(end) != '/') return 0;
    for (++end; at(end) == ' ';) ++end;
    return is(at(end), kDigit) ? integer_end(end) : 0;
  }

  bool goes_on(size_t end) const {
    return is(at(end), kLetter | kDigit) || (is(at(end), kJoiner) && is(at(end + 1), kLetter | kDigit)) ||
           (at(end) == ':' && is(at(end + 1), kDigit));
  }

  // As in "1m 27s".
  bool is_time_in_parts(float unit, size_t after) const {
    return (unit == 60 || unit == 3600) && at(after) == ' ' && is(at(after + 1), kDigit);
  }

  Token& number(size_t digits) {
    size_t end = integer_end(digits);
    if (const size_t total = digits == next_ ? total_end(end) : 0; total != 0) {
      const bool is_date = total - next_ == 5 && at(total) == ' ' && at(total + 3) == ':';
      return is_date || goes_on(total) ? other(total) : cut(Token::kFraction, total);
    }
    const size_t whole_end = end;
    if (at(end) == '.' && (is(at(end + 1), kDigit) || at(end + 1) == 'e' || at(end + 1) == ']'))
      end = skip(end + 1, kDigit);
    if (const size_t power = end + (at(end + 1) == '-' || at(end + 1) == '+' ? 2 : 1);
        (at(end) == 'e' || at(end) == 'E') && is(at(power), kDigit))
      end = skip(power, kDigit);
    if (at(end) == '%' && at(end + 1) == '|') {
      const size_t length = line_.substr(end + 2, kLongestBar).find('|');
      const bool is_counted = length != std::string_view::npos && at(end + 3 + length) == ' ' &&
                              total_end(skip(end + 4 + length, kDigit | kLetter)) + (at(end + 5 + length) == '.') != 0;
      if (is_counted || rest(end + 2).starts_with("█")) return cut(Token::kBar, end + 2 + (length + 1));
    }
    float unit_size = 0;
    size_t after = at(end) == '%' ? end + 1 : end;
    if (after == end && (is(at(end), kLetter) || (at(end) == '/' && is(at(end + 1), kLetter)))) {
      after = end + 1;
      while (is(at(after), kLetter) || is_continuation(at(after)) || at(after) == '/') ++after;
      const std::string_view unit = line_.substr(end, after - end);
      if (at(end) == '/' && at(after) == '=') {
        after = end;  // As in "epoch=0/step=40".
      } else if (end == whole_end && rest(after).starts_with(" [") && at(after + 4) == ':') {
        Token& count = cut(Token::kBar, end);
        count.whole = true;
        next_ = after;
        return count;
      } else if (const auto size = size_of_unit(unit); size && !goes_on(after) && !is_time_in_parts(*size, after)) {
        unit_size = *size;
      } else {
        return other(after);
      }
    } else if (goes_on(after)) {
      return other(after);
    }
    Token& token = cut(Token::kNumber, end);
    token.whole = after == whole_end;
    token.unit = unit_size;
    if (after == end + 1 && (at(end) == 'k' || at(end) == 'K' || at(end) == 'M')) token.scale = at(end);
    next_ = after;
    return token;
  }

  std::string_view line_;
  std::vector<Token>& tokens_;
  size_t next_ = 0;
  Token::Gap gap_ = Token::kWide;
};

}  // namespace

void tokenize(std::string_view line, std::vector<Token>& tokens) {
  tokens.clear();
  for (Scanner scanner(line, tokens); scanner.skip_space();) scanner.take();
  tokens.resize(tokens.size() + kLookAhead);
}

std::string number_text(const Token& number) {
  std::string text(number.text);
  if (contains(number.text, ",")) std::erase(text, ',');
  if (number.scale == 0) return text;
  return fmt::format("{:.12g}", parse_number(text).value_or(0) * (number.scale == 'M' ? 1e6 : 1e3));
}

std::string_view plain_text(std::string_view line, std::string& room) {
  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\t'; };
  // With no early exit, the compiler looks at many bytes at once.
  unsigned char controls = 0;
  for (const char c : line) controls |= static_cast<unsigned char>(is_control(c) || c == kNoBreakSpace.front());
  if (controls == 0) return line;
  room.resize(line.size());
  char* out = room.data();
  for (size_t i = 0; i < line.size(); ++i) {
    if (line.substr(i).starts_with(kNoBreakSpace)) {
      *out++ = ' ';
      ++i;
    } else if (!is_control(line[i])) {
      *out++ = line[i];
    } else if (line[i] == '\x1b') {
      // A control sequence goes on to its first letter, and any other escape has one more character.
      const bool is_sequence = line.substr(i + 1).starts_with('[');
      i += is_sequence ? 2 : 1;
      while (is_sequence && i < line.size() && line[i] < '@') ++i;
    }
  }
  room.resize(out - room.data());
  return room;
}

}  // namespace trainledger::output
