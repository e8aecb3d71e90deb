#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <memory>

// A command returns its exit status, or throws an Error. Results go to stdout, all else to stderr.
namespace trainledger::cli {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kBadInput = 2;

// The words after our own flags: a script or a name, or anything after `--`, and all that follows it.
struct Program {
  std::vector<std::string> words;
  bool is_command = false;  // It began after `--`.
  // Whether this flag of ours is still ours among those words, unless it was given before them or follows a `--`.
  std::function<bool(const std::string& flag)> takes_later;
};

struct Command {
  const char* name;
  const char* summary;
  const char* example;
  std::function<void(CLI::App&)> add_flags;
  std::function<int()> run;
  Program* program = nullptr;  // Of a command that takes one.
};

// `Flags` holds the command's own flags, and declares them in `add_to`.
template <class Flags>
Command make_command(const char* name, const char* summary, const char* example, int (*run)(const Flags&)) {
  const auto flags = std::make_shared<Flags>();
  Command command{name, summary, example, [flags](CLI::App& app) { flags->add_to(app); },
                  [flags, run] { return run(*flags); }};
  if constexpr (requires { flags->program; }) command.program = &flags->program;
  return command;
}

Command serve_command();
Command preflight_command();
Command hand_back_command();
Command run_command();
Command rerun_command();
Command sweep_command();
Command extend_command();
Command scale_command();
Command compare_command();
Command artifacts_command();
Command ui_command();
Command start_command();
Command token_command();
Command unpack_command();
Command stop_command();
Command apply_command();
Command wait_command();
Command delete_command();
Command suspend_command();
Command resume_command();
Command get_command();
Command describe_command();
Command logs_command();
Command trials_command();
Command usage_command();
Command nodes_command();
Command render_command();
Command convert_command();
Command export_command();
Command import_command();
Command backup_command();
Command restore_command();
Command verify_command();
Command replay_command();
Command parse_command();
Command tensorboard_command();
Command collect_command();
Command completion_command(const CLI::App& app);

}  // namespace trainledger::cli
