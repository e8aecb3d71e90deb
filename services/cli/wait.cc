#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "services/cli/client.h"
#include "services/cli/flags.h"
#include "services/cli/inputs.h"
#include "services/cli/progress.h"
#include "services/cli/terminal.h"
#include "services/engine/clock.h"
#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

struct WaitFlags : ChoiceFlags {
  std::string wait_for = "Succeeded";
  std::string timeout;
  bool progress = false;

  void add_to(CLI::App& app) {
    add_choice(app);
    app.add_option("--for", wait_for, "The phase")
        ->type_name("{Pending,Running,Suspended,Succeeded,Failed,Finished}")
        ->capture_default_str();
    app.add_option("--timeout", timeout, "Such as 90s or 2h; default: none");
    app.add_flag("--progress", progress, "Show live progress");
  }
};

// A service that is restarting is waited for this long.
constexpr Millis kPatience = kMinute;

// Also takes kubectl's spellings, such as condition=Complete.
std::string read_goal(const std::string& value) {
  const std::string word = lower(value.substr(value.find('=') + 1));
  const std::vector<std::string> goals = {"Pending", "Running", "Suspended", "Succeeded", "Failed", "Finished"};
  for (const auto& goal : goals) {
    if (lower(goal) == (word == "complete" ? "succeeded" : word)) return goal;
  }
  throw Error(Code::kBadRequest, "--for: must be one of " + join(goals, ", "));
}

// A job that has succeeded has run, however briefly.
bool has_reached(const Json& job, const std::string& goal) {
  return job["phase"] == goal || (goal == "Finished" && is_finished(job)) ||
         (goal == "Running" && job["phase"] == "Succeeded");
}

int wait(const WaitFlags& flags) {
  const std::string goal = read_goal(flags.wait_for);
  const Millis deadline =
      flags.timeout.empty() ? INT64_MAX : engine::wall_time() + server::read_duration(flags.timeout, "--timeout");
  const Client client(flags);
  std::vector<Json> jobs;
  for (const JobName& name : client.chosen_jobs(flags, /*takes_studies=*/true)) jobs.push_back(client.view_of(name));

  ProgressDisplay display;
  const auto is_settled = [&](const Json& job) { return has_reached(job, goal) || is_finished(job); };
  for (Millis heard_at = engine::wall_time();;) {
    if (flags.progress) display.show(jobs);
    if (std::ranges::all_of(jobs, is_settled) || engine::wall_time() >= deadline) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    try {
      for (Json& job : jobs) {
        if (!is_settled(job)) job = client.get(JobName::of(job).path());
      }
      heard_at = engine::wall_time();
    } catch (const Error& error) {
      if (error.code() != Code::kUnavailable || engine::wall_time() - heard_at > kPatience) throw;
    }
  }

  if (!std::ranges::all_of(jobs, is_settled))
    tell(fmt::format("error: timed out after {} waiting for {}", flags.timeout, goal));
  for (const Json& job : jobs) print(outcome_line(job));
  return std::ranges::all_of(jobs, [&](const Json& job) { return has_reached(job, goal); }) ? kDone : kFailed;
}

}  // namespace

Command wait_command() {
  return make_command("wait", "Wait for jobs or studies; exit 1 if one fails or the time runs out",
                      "train --for Running --timeout 5m", wait);
}

}  // namespace trainledger::cli
