#pragma once

#include "services/model/job_set.h"

// The parameters in a program's command line.
namespace trainledger {

using Words = std::vector<std::string>;

inline constexpr size_t kMaxParameters = 64;
inline constexpr size_t kMaxParameterBytes = 200;

// `--name value`, `--name=value`, `name=value`, or `--name` alone, whose value is "true". Numbers that follow a
// number belong to it.
struct Argument {
  std::string name;
  std::string value;
  size_t first = 0;  // Its words are those from here, and before `end`.
  size_t end = 0;
};

std::vector<Argument> arguments_in(const Words& words, size_t from = 0);
// Of a whole command: without the options of the interpreter or launcher before the script.
std::vector<Argument> arguments_of_command(const Words& command);

// Whether it is a shell with a script, such as `sh -c`.
bool is_shell_script(const Words& command);

// Masked, and without what is too long to be a setting.
StringMap parameters_in(const ContainerSpec& container);

// A trial's values reach its program in any way, so its job notes them, as lines of NAME=VALUE.
std::string lines_of_assignment(const StringMap& assignment);
// Adds those that the command does not have under much the same name.
void add_assignment(std::string_view lines, StringMap& parameters);

// The words of `argument`, which is one of those in `words`, with another value. A flag that is "false" has none.
Words with_value(const Words& words, const Argument& argument, const std::string& value);
// Each argument of `overrides` takes the place of the command's own of that name, or else goes at the end.
Words overridden(Words command, const Words& overrides);

// Replaces $(NAME) as Kubernetes does: $$ is a dollar, and an unknown name stays.
std::string expand_variables(std::string_view input, const StringMap& variables);
// What that gives back as `input`.
std::string without_expansion(const std::string& input);

}  // namespace trainledger
