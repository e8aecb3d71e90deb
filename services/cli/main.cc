#include <fmt/core.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "services/cli/command.h"
#include "services/cli/program.h"
#include "services/cli/terminal.h"
#include "services/local/supervisor.h"
#include "services/model/error.h"
#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

int execute(int argc, char** argv) {
  CLI::App app{"Runs, remembers and tunes training jobs, on this machine or on Kubernetes", "trainledger"};
  app.set_version_flag("--version", "trainledger " TRAINLEDGER_VERSION);
  app.require_subcommand(1);
  app.footer(R"(Examples:
  trainledger run train.py --lr 0.01             Run a script, and keep its curves, code and files
  trainledger run -f job.yaml                    Run a manifest's job or study on this machine
  trainledger serve --kubeconfig ~/.kube/config  Record a cluster's jobs, and change nothing
  trainledger describe train                     Why is this job stuck?
  trainledger COMMAND --help                     A command's flags, and an example

Exit status: 0 done, 1 the job or the operation failed, 2 bad input or usage.)");
  const std::array commands = {
      run_command(),       sweep_command(),   rerun_command(),        extend_command(), compare_command(),
      artifacts_command(), ui_command(),      serve_command(),        start_command(),  preflight_command(),
      hand_back_command(), apply_command(),   wait_command(),         delete_command(), suspend_command(),
      resume_command(),    scale_command(),   stop_command(),         get_command(),    describe_command(),
      logs_command(),      trials_command(),  usage_command(),        nodes_command(),  token_command(),
      render_command(),    convert_command(), export_command(),       import_command(), backup_command(),
      restore_command(),   verify_command(),  replay_command(),       parse_command(),  tensorboard_command(),
      collect_command(),   unpack_command(),  completion_command(app)};
  for (const Command& command : commands) {
    CLI::App& added = *app.add_subcommand(command.name, command.summary);
    added.footer(fmt::format("Example:\n  trainledger {} {}", command.name, command.example));
    command.add_flags(added);
  }
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (const auto named = std::ranges::find(commands, words.empty() ? "" : words.front(), &Command::name);
      named != commands.end() && named->program != nullptr) {
    words.erase(words.begin());
    take_program(*app.get_subcommand(named->name), words, *named->program);
    words.insert(words.begin(), named->name);
  }
  try {
    std::ranges::reverse(words);  // As CLI11 wants them.
    app.parse(words);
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
