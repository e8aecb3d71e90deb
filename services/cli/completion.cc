#include <fmt/core.h>

#include "services/cli/client.h"
#include "services/cli/terminal.h"
#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

constexpr const char* kNamesOffered = "500";

struct FlagHelp {
  std::vector<std::string> names;  // With their dashes.
  bool takes_value = false;
  std::vector<std::string> choices;
};

struct CommandHelp {
  std::string name;
  std::vector<FlagHelp> flags;
  std::vector<std::string> words;  // That it takes without a flag.
  bool takes_names = false;        // Of jobs or studies.
};

// CLI11 keeps an option's choices only as the text "{a,b}" of its help.
std::vector<std::string> choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == std::string::npos) return {};
  const auto choices = split(std::string_view(type).substr(open + 1, type.find('}') - open - 1), ',');
  return {choices.begin(), choices.end()};
}

std::vector<CommandHelp> commands_of(const CLI::App& app) {
  std::vector<CommandHelp> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    CommandHelp& help = commands.emplace_back(CommandHelp{command->get_name()});
    help.takes_names = help.name == "rerun";
    for (const CLI::Option* option : command->get_options()) {
      FlagHelp flag{.takes_value = option->get_items_expected_max() > 0, .choices = choices_of(*option)};
      for (const auto& name : option->get_snames()) flag.names.push_back("-" + name);
      for (const auto& name : option->get_lnames()) flag.names.push_back("--" + name);
      if (!flag.names.empty() && !option->get_group().empty()) help.flags.push_back(flag);
      help.takes_names = help.takes_names || option->get_name() == "name" || option->get_name() == "study";
      if (flag.names.empty() && help.words.empty()) help.words = flag.choices;
    }
  }
  return commands;
}

std::string command_names(const std::vector<CommandHelp>& commands) {
  std::string names;
  for (const auto& command : commands) names += command.name + " ";
  return names + "--help --version";
}

std::string for_bash(const std::vector<CommandHelp>& commands) {
  std::string cases;
  for (const auto& [name, flags, words, takes_names] : commands) {
    std::vector<std::string> all;
    for (const FlagHelp& flag : flags) {
      all.insert(all.end(), flag.names.begin(), flag.names.end());
      if (flag.takes_value)
        cases += fmt::format("    {0}:{1}:*) words='{2}' ;;\n", name, join(flag.names, ":* | " + name + ":"),
                             join(flag.choices, " "));
    }
    cases += fmt::format("    {}:*:-*) words='{}' ;;\n", name, join(all, " "));
    if (takes_names || !words.empty())
      cases += fmt::format("    {}:*) words=\"{}{}\" ;;\n", name, join(words, " "),
                           takes_names ? " $(_trainledger_names)" : "");
  }
  return fmt::format(R"(_trainledger_names() {{
  local i namespace=default
  for ((i = 2; i < COMP_CWORD - 1; i++)); do
    case ${{COMP_WORDS[i]}} in -n | --namespace) namespace=${{COMP_WORDS[i + 1]}} ;; esac
  done
  "${{COMP_WORDS[0]}}" completion names -n "$namespace" 2>/dev/null
}}
_trainledger() {{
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
  for (const auto& [name, flags, words, takes_names] : commands) {
    const std::string start = fmt::format("complete -c trainledger -n '__fish_seen_subcommand_from {}'", name);
    if (!words.empty()) script += fmt::format("{} -f -a '{}'\n", start, join(words, " "));
    if (takes_names) script += start + " -f -a '(trainledger completion names 2>/dev/null)'\n";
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

// The newest first. A shell expands what it is offered, so nothing but a name's own characters gets through.
void print_recent_names(const ClientFlags& flags) {
  const Client client(flags);
  for (const std::string route : {"/api/v1/jobs", "/api/v1/studies"}) {
    const Json page = client.get(
        route + system::query_string(
                    {{"namespace", flags.namespace_or_default()}, {"order", "newest"}, {"limit", kNamesOffered}}));
    for (const Json& item : field(page, "items")) {
      const std::string& name = text(field(item, "name"));
      if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == std::string::npos) print(name + "\n");
    }
  }
}

struct CompletionFlags : ClientFlags {
  std::string shell;
};

}  // namespace

Command completion_command(const CLI::App& app) {
  const auto flags = std::make_shared<CompletionFlags>();
  return {"completion", "Print a script that completes commands, flags and names in a shell", "bash > trainledger.bash",
          [flags](CLI::App& own) {
            own.add_option("shell", flags->shell, "The shell; or names, for what the script offers")
                ->required()
                ->check(CLI::IsMember({"bash", "zsh", "fish", "names"}));
            flags->add_client(own);
          },
          [flags, &app] {
            if (flags->shell == "names") {
              print_recent_names(*flags);
            } else if (flags->shell == "fish") {
              print(for_fish(commands_of(app)));
            } else {
              print((flags->shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") +
                    for_bash(commands_of(app)));
            }
            return kDone;
          }};
}

}  // namespace trainledger::cli
