#include "services/cli/program.h"

#include <set>

namespace trainledger::cli {

void take_program(const CLI::App& command, std::vector<std::string>& words, Program& program) {
  std::vector<std::string> own;
  std::set<std::string> given;
  bool is_past_mark = false, takes_files = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const bool has_begun = !program.words.empty();
    if (word == "--" && !is_past_mark && (!has_begun || program.takes_later)) {
      is_past_mark = true;
      program.is_command = !has_begun;
      continue;
    }
    const bool is_long = word.starts_with("--");
    const std::string name = word.substr(0, is_long ? word.find('=') : 2);
    const CLI::Option* option = word.size() > 1 && word[0] == '-' ? command.get_option_no_throw(name) : nullptr;
    const bool is_ours = !has_begun
                             ? !is_past_mark && (takes_files || word.starts_with('-'))
                             : option != nullptr && is_long && program.takes_later && program.takes_later(name) &&
                                   (!is_past_mark || program.is_command) && !given.contains(name);
    (is_ours ? own : program.words).push_back(word);
    if (!is_ours || option == nullptr) continue;
    if (!has_begun) given.insert(name);
    takes_files = option->get_name() == "--filename";
    if (option->get_items_expected_max() > 0 && word == name && i + 1 < words.size()) own.push_back(words[++i]);
  }
  words = std::move(own);
}

}  // namespace trainledger::cli
