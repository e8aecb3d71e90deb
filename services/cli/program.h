#pragma once

#include "services/cli/command.h"

namespace trainledger::cli {

// Moves the program's words out of a command's `words`, and leaves those that `command` is to parse.
void take_program(const CLI::App& command, std::vector<std::string>& words, Program& program);

}  // namespace trainledger::cli
