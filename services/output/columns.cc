#include "services/output/columns.h"

#include <re2/re2.h>
#include <algorithm>
#include "services/model/strings.h"

namespace trainledger::output {
namespace {

constexpr ptrdiff_t kMostColumns = 32;

}  // namespace

void Columns::read(std::string_view text, const std::vector<Token>& tokens, Names& names, Line& line) {
  const auto end = std::ranges::find_if(
      tokens, [](const Token& token) { return token.kind == Token::kBar || token.kind == Token::kEnd; });
  if (end - tokens.begin() < (has_commas_ ? 1 : 2) || end - tokens.begin() > 3 * kMostColumns) return;
  const bool has_number = std::any_of(tokens.begin(), end, [](const Token& token) {
    return token.kind == Token::kNumber || token.kind == Token::kFraction || token.kind == Token::kOther;
  });
  if (end->kind == Token::kBar) text = text.substr(0, end->text.data() - text.data());
  if (!has_number) {
    const bool is_spaced = std::any_of(tokens.begin() + 1, end, [](const Token& token) {
      return token.gap == Token::kWide || token.is('|') || token.is(',');
    });
    const std::string first = lower(tokens.front().text);
    if (is_spaced || first == "epoch" || first == "step") read_heading(text);
  } else if (!headings_.empty() && has_commas_) {
    row_ = replace_all(text, ",", " ");
    tokenize(row_, cells_);
    read_row(cells_, names, line);
  } else if (!headings_.empty()) {
    read_row(tokens, names, line);
  }
}

void Columns::read_heading(std::string_view text) {
  static const RE2 kMeasure("(?i)loss|acc|err|map|auc|score|reward|ppl|f1|bleu|mse|mae");
  static const RE2 kBorder(R"(\s*(?:[|,\t]|│|┃|  )\s*)");
  if (text == heading_line_) {
    has_rows_ = false;
    return;
  }
  if (!RE2::PartialMatch({text.data(), text.size()}, kMeasure)) return;
  std::string cells(trim(text));
  if (RE2::GlobalReplace(&cells, kBorder, "\n") == 0) std::ranges::replace(cells, ' ', '\n');
  std::vector<std::string> headings;
  bool measures = false;
  for (std::string_view cell : split(cells, '\n')) {
    if (cell.ends_with(':')) cell.remove_suffix(1);
    // Brackets may span several headings: "Box(P  R  mAP50)".
    if (!cell.ends_with(')')) cell = cell.substr(cell.find('(') + 1);
    if (cell.ends_with(')') && !contains(cell, "(")) cell.remove_suffix(1);
    if (cell.empty()) continue;
    if (std::ranges::count(cell, ' ') > 2) return;
    measures = measures || meaning_of(cell, Naming::kKey).role == Role::kMeasure;
    headings.emplace_back(cell == "#" ? "step" : cell);
  }
  if (!measures || headings.size() < 2) return;
  headings_ = std::move(headings);
  heading_line_ = text;
  has_commas_ = contains(text, ",");
  has_rows_ = false;
}

void Columns::read_row(const std::vector<Token>& tokens, Names& names, Line& line) {
  std::vector<const Token*> values;
  size_t words = 0;
  for (const Token& token : tokens) {
    if (token.kind == Token::kBar || token.kind == Token::kEnd) break;
    if (token.kind == Token::kSign) continue;
    words += token.kind == Token::kWord && !parse_number(token.text) ? 1 : 0;
    values.push_back(&token);
  }
  // Of rows that are named, such as one for each class, only the first stands for the whole.
  const bool is_named = words == 1 && values.front()->kind == Token::kWord;
  if (values.size() != headings_.size() || words > (is_named ? 1U : 0U) || (is_named && has_rows_)) return;
  has_rows_ = true;
  if (!line.is_bar) line.counter.reset();
  line.epoch.reset();
  for (size_t i = 0; i < values.size(); ++i) {
    const Token& value = *values[i];
    if (value.kind == Token::kNumber || value.kind == Token::kFraction || parse_number(value.text))
      line.add({&names.find(headings_[i], Naming::kKey), value, Reading::kAssigned});
  }
}

}  // namespace trainledger::output
