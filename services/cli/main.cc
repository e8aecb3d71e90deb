#include <fmt/core.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "services/cli/command.h"
#include "services/cli/completion.h"
#include "services/cli/terminal.h"
#include "services/local/supervisor.h"
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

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
    for (const CLI::Option* option : command->get_options()) {
      FlagHelp flag{.takes_value = option->get_items_expected_max() > 0, .choices = choices_of(*option)};
      for (const auto& name : option->get_snames()) flag.names.push_back("-" + name);
      for (const auto& name : option->get_lnames()) flag.names.push_back("--" + name);
      if (!flag.names.empty()) help.flags.push_back(flag);
      if (flag.names.empty() && help.words.empty()) help.words = flag.choices;
    }
  }
  return commands;
}

int execute(int argc, char** argv) {
  CLI::App app{"An event-sourced control plane for Kubeflow training", "trainledger"};
  app.set_version_flag("--version", "trainledger " TRAINLEDGER_VERSION);
  app.require_subcommand(1);
  app.footer(R"(Examples:
  trainledger run -f job.yaml                    Run a job or study on this machine
  trainledger serve --kubeconfig ~/.kube/config  Record a cluster's jobs, and change nothing
  trainledger describe train                     Why is this job stuck?
  trainledger COMMAND --help                     A command's flags, and an example

Exit status: 0 done, 1 the job or the operation failed, 2 bad input or usage.)");
  std::string shell;
  const Command completion{
      "completion", "Print a script that completes commands and flags in a shell", "bash > trainledger.bash",
      [&](CLI::App& own) {
        own.add_option("shell", shell, "The shell")->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
      },
      [&] {
        print(completion_script(shell, commands_of(app)));
        return kDone;
      }};
  const std::array commands = {
      serve_command(),   preflight_command(), run_command(),    apply_command(),       wait_command(),
      delete_command(),  suspend_command(),   resume_command(), get_command(),         describe_command(),
      logs_command(),    trials_command(),    usage_command(),  nodes_command(),       render_command(),
      convert_command(), export_command(),    import_command(), backup_command(),      restore_command(),
      verify_command(),  replay_command(),    parse_command(),  tensorboard_command(), completion};
  for (const Command& command : commands) {
    CLI::App& added = *app.add_subcommand(command.name, command.summary);
    added.footer(fmt::format("Example:\n  trainledger {} {}", command.name, command.example));
    command.add_flags(added);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadInput;
  }
  return std::ranges::find(commands, app.get_subcommands().front()->get_name(), &Command::name)->run();
}

int main(int argc, char** argv) {
  try {
    const int status = execute(argc, argv);
    flush_results();
    return status;
  } catch (const Error& error) {
    tell(std::string("error: ") + error.what());
    const bool bad_input =
        error.code() == Code::kBadRequest || error.code() == Code::kInvalid || error.code() == Code::kTooLarge;
    return bad_input ? kBadInput : kFailed;
  } catch (const std::exception& error) {
    tell(std::string("error: ") + error.what());
    return kFailed;
  }
}

}  // namespace
}  // namespace trainledger::cli

int main(int argc, char** argv) {
  if (argc > 0 && std::string_view(argv[0]) == trainledger::local::kSupervisorName)
    return trainledger::local::supervise();
  ::mallopt(M_ARENA_MAX, 2);  // Else each of the many idle threads keeps freed memory to itself.
  // Else OpenSSL frees its locks at exit, while the HTTP client's threads may still be closing a connection.
  ::OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("trainledger"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
  return trainledger::cli::main(argc, argv);
}
