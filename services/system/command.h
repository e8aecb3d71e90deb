#pragma once

#include <map>
#include <string>
#include <vector>

#include "services/model/time.h"

namespace trainledger::system {

// Runs a program, with these variables added to ours, and returns its standard output. Its errors go to ours.
// Throws Unavailable if it cannot start, fails, or takes longer than `timeout`.
std::string output_of(std::vector<std::string> command, const std::map<std::string, std::string>& environment,
                      Millis timeout);

}  // namespace trainledger::system
