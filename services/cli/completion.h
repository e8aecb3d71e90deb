#pragma once

#include <string>
#include <vector>

namespace trainledger::cli {

struct FlagHelp {
  std::vector<std::string> names;  // With their dashes.
  bool takes_value = false;
  std::vector<std::string> choices;
};

struct CommandHelp {
  std::string name;
  std::vector<FlagHelp> flags;
  std::vector<std::string> words;  // That it takes without a flag.
};

// A script for bash, zsh or fish. Where it knows no better, it completes the names of files.
std::string completion_script(const std::string& shell, const std::vector<CommandHelp>& commands);

}  // namespace trainledger::cli
