#include "services/output/line.h"

#include <algorithm>
#include <cmath>
#include "services/model/strings.h"

namespace trainledger::output {
namespace {

constexpr ptrdiff_t kLongestPhrase = 12;
// Far more than a sample keeps. It bounds what an endless line costs.
constexpr size_t kMostReadings = 2048;

bool is_not_finite(const Token& token) {
  if (token.kind != Token::kWord || token.text.size() > std::string_view("-Infinity").size()) return false;
  const char first = token.text.front();
  return (first == '-' || first == '+' || first == 'n' || first == 'N' || first == 'i' || first == 'I') &&
         parse_number(token.text).has_value();
}

bool is_value(const Token& token) {
  return token.kind == Token::kNumber || token.kind == Token::kFraction || is_not_finite(token);
}

bool is_quote(const Token& token) { return token.is('\'') || token.is('"'); }

// Such as tensor, Array or np.float32.
bool wraps_a_number(std::string_view word) {
  return word.ends_with("ensor") || word.ends_with("rray") || word.starts_with("np.") || word.starts_with("float");
}

bool names_a_diagnostic(std::string_view word) {
  return std::ranges::any_of(std::array<std::string_view, 3>{"Error", "Exception", "Warning"},
                             [&](std::string_view end) { return word.size() > end.size() && word.ends_with(end); });
}

std::string_view span(const Token* first, const Token* last) { return {first->text.begin(), last->text.end()}; }

class Parser {
 public:
  Parser(Names& names, Line& line) : names_(names), line_(line) {}

  void parse(const Token* token) {
    first_ = token;
    while (token->kind != Token::kEnd && !line_.is_diagnostic && line_.readings.size() < kMostReadings)
      token = token->kind == Token::kWord ? take_words(token) : take_unnamed(token);
  }

 private:
  // A run of words, and the value that follows them if there is one.
  const Token* take_words(const Token* first) {
    const Token* last = first;
    const auto goes_on = [](const Token* word) {
      const Token& next = word[1];
      if (next.kind != Token::kWord || next.gap != Token::kSpace || word->quoted || next.quoted) return false;
      return !is_not_finite(next) || (word[2].kind == Token::kWord && !names_loss(*word));
    };
    for (note_word(last); goes_on(last);) note_word(++last);
    if (last - first >= kLongestPhrase) first = last - (kLongestPhrase - 1);
    const Token* after = last + 1;
    // A unit or a split in brackets belongs to the name: "time (ms):", "D(x):", "Epoch(val) [1]".
    const bool has_brackets =
        after[0].is('(') && (after[1].kind == Token::kWord || after[1].is('%')) && after[2].is(')');
    const Token* name_end = last;
    if (has_brackets && split_named(after[1].text) != Split::kNone && after[3].is('[')) {
      lead(split_named(after[1].text));
      after += 3;
    } else if (has_brackets && (after[3].is(':') || after[3].is('=')) && after->gap != Token::kWide) {
      name_end = after + 2;
      after += 3;
    }
    if (const Token* next = take_value(first, name_end, after)) return next;
    for (const Token* word = first; word <= last; ++word) lead(split_named(word->text));
    if (after->is('(') && after->gap == Token::kTight && call_depth_ == 0 && after[2].is('=')) call_depth_ = depth_ + 1;
    has_words_ = true;
    return after;
  }

  static bool names_loss(const Token& word) { return contains(word.text, "oss") || contains(word.text, "norm"); }

  void note_word(const Token* word) {
    const std::string_view text = word->text;
    if (text.front() > 'Z' && !word[1].is(':')) return;
    line_.is_warning = line_.is_warning || text == "Warning" || text == "WARNING" || text == "WARN";
    if (text == "Traceback" && word[1].is('(')) line_.begins_traceback = line_.is_diagnostic = true;
    if ((text == "File" && word[1].is('"')) || (text == "NCCL" && word[1].kind == Token::kWord) ||
        (word[1].is(':') && !word->quoted && !is_value(word[2]) && names_a_diagnostic(text)))
      line_.is_diagnostic = true;
  }

  void lead(Split split) {
    if (split == Split::kNone) return;
    split_ = split;
    if (line_.readings.empty()) line_.split = split;
  }

  // The token after the value; nullptr if these words have none.
  const Token* take_value(const Token* first, const Token* last, const Token* after) {
    const bool in_cell = first != first_ && first[-1].is('|') && first - 1 == first_ && after->is('|') &&
                         after[2].is('|') && after[3].kind == Token::kEnd;
    const bool assigns = after->is('=');
    const bool is_bare = !assigns && !after->is(':') && !in_cell;
    const Token* value = is_bare ? after : after + 1;
    if (!is_bare && is_quote(*value)) ++value;
    if (value->is('#')) ++value;
    const bool is_wrapped = value->kind == Token::kWord && value[1].is('(') && wraps_a_number(value->text);
    if (is_wrapped) value += 2;
    const bool is_listed = value->is('[');
    if (is_listed) ++value;
    if (!is_value(*value) || (is_bare && after->gap == Token::kTight && !is_listed)) return nullptr;

    const bool is_tight = !is_bare && after->gap == Token::kTight && after[1].gap == Token::kTight;
    const Naming naming = first->quoted                                       ? Naming::kKey
                          : assigns && last->kind == Token::kWord && is_tight ? Naming::kLastWord
                                                                              : Naming::kPhrase;
    Name* name = &names_.find(span(first, last), naming);
    // With spaces around its sign, an assignment may still end a sentence.
    if (assigns && naming == Naming::kPhrase && name->role == Role::kProse)
      name = &names_.find(last->text, Naming::kLastWord);
    const bool counts = name->role == Role::kStep || name->role == Role::kEpoch;
    if (first == last && split_named(first->text) != Split::kNone &&
        (is_listed || (value->whole && value[1].is('[')))) {
      // "Test: [10/50]", or "Train: 3 [10/50]" in the third epoch.
      lead(split_named(first->text));
      if (is_listed) return value - 1;
      line_.add({&names_.find("epoch", Naming::kKey), *value, Reading::kBare});
      return value + 1;
    }
    if (is_listed && !counts &&
        (is_bare || value->kind == Token::kFraction || (!value[1].is(']') && name->role != Role::kRate)))
      return nullptr;
    if (is_bare && value->kind == Token::kFraction && !counts && name->role != Role::kMeasure) return nullptr;
    lead(name->lead);
    line_.has_version = line_.has_version || last->text == "v_num";
    has_words_ = true;
    depth_ += is_wrapped ? 1 : 0;

    // "train.py:12", "__main__:run:45" and "localhost:29500" say where, not how much.
    const bool is_place = is_tight && !assigns && value->whole && !counts && name->role != Role::kMeasure &&
                          (contains(last->text, ".") || (!line_.step && !line_.epoch) ||
                           (first != first_ && first[-1].is(':') && first->gap == Token::kTight));
    const Reading::Form form = call_depth_ != 0                       ? Reading::kArgument
                               : is_bare                              ? Reading::kBare
                               : naming != Naming::kPhrase || in_cell ? Reading::kAssigned
                                                                      : Reading::kLoose;
    const bool is_told = !is_bare || counts || name->role == Role::kMeasure || name->role == Role::kRate ||
                         name->role == Role::kTotalSteps || follows_a_count(*last, *value);
    if (!is_place && is_told) line_.add({name, *value, form, split_});
    if (!name->subject.empty() && value[1].is(':') && is_value(value[2])) {
      line_.add({&names_.find(name->subject, Naming::kKey), value[2], Reading::kLoose, split_});
      return value + 3;
    }
    if (counts && value->whole && value[1].text == "of" && value[2].whole && name->role == Role::kStep && line_.step) {
      line_.step->total = count_in(value[2]).value_or(Count{}).done;
      return value + 3;
    }
    return value + 1;
  }

  // Whether "name value" is a reading, for a name that does not tell. Most such pairs are prose.
  bool follows_a_count(const Token& word, const Token& value) const {
    const bool is_placed = (line_.step && !line_.step_in_sentence) || line_.epoch || line_.counter;
    const bool is_counted_thing = (&value)[1].kind == Token::kWord && !is_value((&value)[2]) && value.whole;
    return is_placed && !line_.is_bar && !word.text.ends_with("ed") && !is_counted_thing &&
           (&value)[2].kind != Token::kBar;
  }

  const Token* take_unnamed(const Token* token) {
    const bool leads = line_.readings.empty() && !line_.step;
    if (token->kind == Token::kBar) {
      line_.is_bar = true;
      line_.has_label = has_words_;
      line_.counter = token->whole                        ? count_in(*token)
                      : token[1].kind == Token::kFraction ? count_in(token[1])
                                                          : std::nullopt;
      return token + (token[1].kind == Token::kFraction ? 2 : 1);
    }
    if (token->kind == Token::kFraction && !line_.is_bar) {
      take_counter(token);
    } else if (token->is('(')) {
      ++depth_;
    } else if (token->is(')')) {
      if (depth_ <= call_depth_) call_depth_ = 0;
      depth_ = std::max<int64_t>(depth_ - 1, 0);
    } else if (leads && token->is('[') && token[1].whole && token[2].is(']')) {
      if (token[3].is('[') && token[4].kind == Token::kFraction) {
        take_epoch(token[1]);
      } else if (token[3].kind == Token::kWord && token[3].gap != Token::kTight) {
        line_.index = count_in(token[1]).value_or(Count{}).done;
      }
    } else if (leads && token->is('[') && token[1].whole && token[2].is(',') && token[3].whole && token[4].is(']') &&
               token[5].kind == Token::kWord) {
      take_epoch(token[1]);
      line_.step = count_in(token[3]);
    } else if (token == first_ && token->whole && token[1].is(':') &&
               (token[2].gap == Token::kWide || token[2].kind == Token::kNumber)) {
      line_.index = count_in(*token).value_or(Count{}).done;
    } else if (token->kind == Token::kNumber && token != first_ && (token[-1].is(',') || token[-1].is('|'))) {
      take_name_after(token);
    }
    return token + 1;
  }

  // As in ", 2.41 avg loss,".
  void take_name_after(const Token* value) {
    const Token* last = value[2].kind == Token::kWord ? value + 2 : value + 1;
    const bool ends_field = last[1].is(',') || last[1].is('|') || last[1].kind == Token::kEnd;
    if (value->whole || value[1].kind != Token::kWord || value[1].quoted || last->quoted || !ends_field) return;
    if (Name& name = names_.find(span(value + 1, last), Naming::kPhrase); name.role == Role::kMeasure)
      line_.add({&name, *value, Reading::kBare, split_});
  }

  void take_epoch(const Token& value) { line_.add({&names_.find("epoch", Naming::kKey), value, Reading::kBare}); }

  void take_counter(const Token* fraction) {
    const auto count = count_in(*fraction);
    if (!count || count->done > count->total || (line_.counter && !line_.readings.empty())) return;
    // Of two, as in "[1/5][50/900]", the first counts epochs.
    if (line_.counter && counter_ != nullptr) take_epoch(*counter_);
    line_.counter = count;
    counter_ = fraction;
    line_.is_bar = fraction[1].kind == Token::kRule || (fraction[1].is('[') && fraction[2].kind == Token::kRule) ||
                   (fraction[1].is('[') && (fraction[2].is('>') || fraction[2].is('='))) ||
                   (fraction != first_ && fraction[-1].kind == Token::kRule &&
                    static_cast<signed char>(fraction[-1].text.front()) < 0);
    line_.has_label = has_words_;
  }

  Names& names_;
  Line& line_;
  const Token* first_ = nullptr;
  const Token* counter_ = nullptr;
  Split split_ = Split::kNone;
  bool has_words_ = false;
  int64_t depth_ = 0;       // Of round brackets.
  int64_t call_depth_ = 0;  // That of the call whose arguments these are; 0 outside of one.
};

}  // namespace

std::optional<Count> count_in(const Token& token) {
  constexpr size_t kMostDigits = 15;
  if (token.kind != Token::kFraction && !token.whole) {
    // A step may be printed as 100.0 or 1.2k.
    const double number = token.kind == Token::kNumber ? parse_number(number_text(token)).value_or(-1) : -1;
    const bool counts = number >= 0 && number < 1e15 && number == std::floor(number);
    return counts ? std::optional(Count{static_cast<int64_t>(number)}) : std::nullopt;
  }
  Count count;
  int64_t* part = &count.done;
  size_t digits = 0;
  for (const char c : token.text) {
    if (c == '/') {
      part = &count.total;
      digits = 0;
    } else if (c >= '0' && c <= '9') {
      if (++digits > kMostDigits) return std::nullopt;
      *part = *part * 10 + (c - '0');
    } else if (c == '-') {
      return std::nullopt;
    }
  }
  return count;
}

void Line::clear() {
  std::vector<Reading> room = std::move(readings);
  room.clear();
  *this = {.readings = std::move(room)};
}

void Line::add(const Reading& reading) {
  const Name& name = *reading.name;
  const auto count = name.role == Role::kStep ? count_in(reading.value) : std::nullopt;
  if (count) {
    if (name.precedence <= step_precedence || reading.form == Reading::kArgument) return;
    step = count;
    step_precedence = name.precedence;
    step_is_assigned = reading.form != Reading::kBare;
    step_in_sentence = name.in_sentence;
    step_is_plural = name.name.ends_with('s');
  } else if (name.role == Role::kEpoch) {
    if (!epoch && reading.form != Reading::kArgument) epoch = reading;
  } else if (name.role != Role::kIgnored && name.role != Role::kProse && name.role != Role::kStep) {
    readings.push_back(reading);
  }
}

void parse_line(const std::vector<Token>& tokens, Names& names, Line& line) {
  line.clear();
  Parser(names, line).parse(tokens.data());
}

}  // namespace trainledger::output
