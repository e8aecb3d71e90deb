#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <string>
#include <vector>

#include "services/model/time.h"

namespace trainledger::system {

// Runs a program, with these variables added to ours, and returns its standard output. Its errors go to ours.
// Throws Unavailable if it cannot start, fails, or takes longer than `timeout`.
std::string output_of(std::vector<std::string> command, const std::map<std::string, std::string>& environment,
                      Millis timeout);

// Starts this program again, in a session of its own, with these files as its standard three and no others.
// Throws Unavailable if it cannot.
pid_t spawn_self(std::vector<std::string> arguments, std::map<std::string, std::string> environment,
                 const std::array<int, 3>& standard_files);

}  // namespace trainledger::system
