#include "services/cli/completion.h"

#include <fmt/core.h>

#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

std::string command_names(const std::vector<CommandHelp>& commands) {
  std::string names;
  for (const auto& command : commands) names += command.name + " ";
  return names + "--help --version";
}

std::string for_bash(const std::vector<CommandHelp>& commands) {
  std::string cases;
  for (const auto& [name, flags, words] : commands) {
    std::vector<std::string> all;
    for (const FlagHelp& flag : flags) {
      all.insert(all.end(), flag.names.begin(), flag.names.end());
      if (flag.takes_value)
        cases += fmt::format("    {0}:{1}:*) words='{2}' ;;\n", name, join(flag.names, ":* | " + name + ":"),
                             join(flag.choices, " "));
    }
    cases += fmt::format("    {}:*:-*) words='{}' ;;\n", name, join(all, " "));
    if (!words.empty()) cases += fmt::format("    {}:*) words='{}' ;;\n", name, join(words, " "));
  }
  return fmt::format(R"(_trainledger() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} words=
  if [[ $current == "=" ]]; then current=; fi
  if [[ $previous == "=" ]]; then previous=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  case ${{COMP_WORDS[1]}}:$previous:$current in
{}  esac
  if ((COMP_CWORD == 1)); then words='{}'; fi
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _trainledger trainledger
)",
                     cases, command_names(commands));
}

std::string for_fish(const std::vector<CommandHelp>& commands) {
  std::string script =
      fmt::format("complete -c trainledger -n __fish_use_subcommand -f -a '{}'\n", command_names(commands));
  for (const auto& [name, flags, words] : commands) {
    const std::string start = fmt::format("complete -c trainledger -n '__fish_seen_subcommand_from {}'", name);
    if (!words.empty()) script += fmt::format("{} -f -a '{}'\n", start, join(words, " "));
    for (const FlagHelp& flag : flags) {
      script += start;
      for (const auto& one : flag.names)
        script += one.starts_with("--") ? " -l " + one.substr(2) : " -s " + one.substr(1);
      script += !flag.choices.empty() ? fmt::format(" -x -a '{}'\n", join(flag.choices, " "))
                : flag.takes_value    ? " -r\n"
                                      : "\n";
    }
  }
  return script;
}

}  // namespace

std::string completion_script(const std::string& shell, const std::vector<CommandHelp>& commands) {
  if (shell == "fish") return for_fish(commands);
  return (shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") + for_bash(commands);
}

}  // namespace trainledger::cli
