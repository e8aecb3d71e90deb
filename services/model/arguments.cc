#include "services/model/arguments.h"

#include <cctype>

#include "services/model/mask.h"

namespace trainledger {
namespace {

constexpr size_t kMaxScriptBytes = 4096;

bool is_option(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && word[1] != '.' &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0 && !parse_number(word);
}

bool is_parameter_name(std::string_view name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || contains("_-./@", std::string(1, static_cast<char>(c)));
         });
}

// As Hydra has them. After a flag, such a word is not that flag's value.
bool is_assignment(std::string_view word) {
  return contains(word, "=") && is_parameter_name(word.substr(0, word.find('=')).substr(word.starts_with('+') ? 1 : 0));
}

// Those of a script that only runs a Python program. Any other gives none, since only a shell could tell them.
Words words_of_script(std::string_view script) {
  script = trim(script);
  if (script.size() > kMaxScriptBytes || !(contains(script, ".py ") || contains(script, "python")) ||
      script.find_first_of("\n;|&<>`$'\"\\") != std::string_view::npos)
    return {};
  Words words;
  for (const auto word : split(script, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

void add_parameter(const std::string& name, std::string_view value, StringMap& parameters) {
  if (value.size() <= kMaxParameterBytes && parameters.size() < kMaxParameters)
    parameters[name] = looks_secret(name) ? kMask : mask_text(value);
}

}  // namespace

std::vector<Argument> arguments_in(const Words& words, size_t from) {
  std::vector<Argument> arguments;
  for (size_t i = from; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const size_t equals = word.find('='), start = word.find_first_not_of("-+");
    if (start >= equals || (equals == std::string_view::npos && !is_option(words[i]))) continue;
    const std::string_view name = word.substr(start, equals - start);
    if (name.size() > kMaxParameterBytes || !is_parameter_name(name)) continue;
    Argument argument{std::string(name), "true", i};
    if (equals != std::string_view::npos) {
      argument.value = word.substr(equals + 1);
    } else if (i + 1 < words.size() && !is_option(words[i + 1]) &&
               (looks_secret(name) || !is_assignment(words[i + 1]))) {
      argument.value = words[++i];
      while (i + 1 < words.size() && parse_number(words[i]) && parse_number(words[i + 1]))
        argument.value += " " + words[++i];
    }
    argument.end = i + 1;
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

std::vector<Argument> arguments_of_command(const Words& command) {
  for (size_t i = 0; i < command.size(); ++i) {
    if (command[i].ends_with(".py") && !contains(command[i], "=")) return arguments_in(command, i + 1);
    if (i > 0 && contains(command[0], "python") && (command[i] == "-m" || command[i] == "-c") &&
        (i + 1 == command.size() || command[i + 1] != "torch.distributed.run"))
      return arguments_in(command, i + 2);
  }
  return arguments_in(command, 1);
}

bool is_shell_script(const Words& command) {
  return command.size() > 2 && command[0].ends_with("sh") && !command[0].ends_with(".sh") &&
         command[1].starts_with('-') && !command[1].starts_with("--") && contains(command[1], "c");
}

StringMap parameters_in(const ContainerSpec& container) {
  Words words;
  for (const Words* part : {&container.command, &container.args}) {
    // A function that travels as its command has long words, and a job's summary is made often.
    for (const std::string& word : *part)
      words.push_back(word.size() > kMaxScriptBytes ? std::string(kMaxParameterBytes + 1, ';') : word);
  }
  if (container.command.empty()) words.insert(words.begin(), "");
  if (std::ranges::any_of(words, [](const std::string& word) { return contains(word, "$"); })) {
    StringMap variables;
    for (const auto& [name, value] : container.env) {
      if (!value.empty()) variables[name] = looks_secret(name) ? kMask : expand_variables(value, variables);
    }
    for (std::string& word : words) word = expand_variables(word, variables);
  }
  if (is_shell_script(words)) words = words_of_script(words[2]);
  StringMap parameters;
  for (const Argument& argument : arguments_of_command(words)) add_parameter(argument.name, argument.value, parameters);
  return parameters;
}

std::string lines_of_assignment(const StringMap& assignment) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : assignment) {
    if (value.size() <= kMaxParameterBytes && !contains(name, "=") && !contains(name + value, "\n"))
      lines.push_back(name + "=" + value);
  }
  return join(lines, "\n");
}

void add_assignment(std::string_view lines, StringMap& parameters) {
  const auto plain = [](std::string_view name) { return replace_all(replace_all(lower(name), "-", ""), "_", ""); };
  for (const auto line : split(lines, '\n')) {
    const std::string_view name = line.substr(0, line.find('='));
    if (name.size() < line.size() &&
        std::ranges::none_of(parameters, [&](const auto& own) { return plain(own.first) == plain(name); }))
      add_parameter(std::string(name), line.substr(name.size() + 1), parameters);
  }
}

Words with_value(const Words& words, const Argument& argument, const std::string& value) {
  const std::string& word = words[argument.first];
  if (const size_t equals = word.find('='); equals != std::string::npos) return {word.substr(0, equals + 1) + value};
  const bool is_flag = argument.end == argument.first + 1;
  if (is_flag && (value == "true" || value == "false")) return value == "true" ? Words{word} : Words{};
  const auto parts = split(value, ' ');
  if (value.empty() || !std::ranges::all_of(parts, [](auto part) { return parse_number(part).has_value(); }))
    return is_option(value) ? Words{word + "=" + value} : Words{word, value};
  Words changed = {word};
  changed.insert(changed.end(), parts.begin(), parts.end());
  return changed;
}

Words overridden(Words command, const Words& overrides) {
  const auto at = [](const Words& words, size_t index) { return words.begin() + static_cast<ptrdiff_t>(index); };
  Words added;
  size_t taken = 0;
  for (const Argument& given : arguments_in(overrides)) {
    added.insert(added.end(), at(overrides, taken), at(overrides, given.first));
    taken = given.end;
    // The last of a name is the one that counts.
    const auto present = arguments_of_command(command);
    const auto own = std::ranges::find(present.rbegin(), present.rend(), given.name, &Argument::name);
    if (own == present.rend()) {
      added.insert(added.end(), at(overrides, given.first), at(overrides, given.end));
      continue;
    }
    Words changed = with_value(command, *own, given.value);
    // Several words after a flag replace as many as the command has there.
    const auto end_of_values = [](const Words& words, size_t end) {
      while (end < words.size() && !is_option(words[end]) && !is_assignment(words[end])) ++end;
      return end;
    };
    taken = given.end > given.first + 1 ? end_of_values(overrides, given.end) : given.end;
    changed.insert(changed.end(), at(overrides, given.end), at(overrides, taken));
    const size_t end = taken > given.end ? end_of_values(command, own->end) : own->end;
    command.insert(command.erase(at(command, own->first), at(command, end)), changed.begin(), changed.end());
  }
  added.insert(added.end(), at(overrides, taken), overrides.end());
  command.insert(command.end(), added.begin(), added.end());
  return command;
}

std::string expand_variables(std::string_view input, const StringMap& variables) {
  std::string output;
  while (!input.empty()) {
    const size_t close = input.starts_with("$(") ? input.find(')') : std::string_view::npos;
    if (input.starts_with("$$")) {
      output += '$';
      input.remove_prefix(2);
    } else if (close != std::string_view::npos) {
      const auto found = variables.find(std::string(input.substr(2, close - 2)));
      output += found != variables.end() ? std::string_view(found->second) : input.substr(0, close + 1);
      input.remove_prefix(close + 1);
    } else {
      output += input.front();
      input.remove_prefix(1);
    }
  }
  return output;
}

std::string without_expansion(const std::string& input) {
  return contains(input, "$(") || contains(input, "$$") ? replace_all(input, "$", "$$") : input;
}

}  // namespace trainledger
