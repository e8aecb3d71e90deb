#include "services/cli/describe.h"

#include <fmt/core.h>

#include <cmath>
#include "services/cli/flags.h"
#include "services/cli/progress.h"
#include "services/cli/study_text.h"
#include "services/engine/clock.h"
#include "services/json/utf8.h"
#include "services/kinds/kinds.h"
#include "services/model/strings.h"

namespace trainledger::cli {
namespace {

struct DescribeFlags : ChoiceFlags {
  void add_to(CLI::App& app) {
    add_choice(app);
    add_history(app);
  }
};

constexpr size_t kOutputLines = 60;
constexpr size_t kCommandBytes = 400;
constexpr size_t kPodRows = 8;
constexpr size_t kAttemptRows = 10;
constexpr size_t kTimelineRows = 30;
constexpr size_t kOtherFailures = 5;
constexpr size_t kTrialRows = 20;

std::string show(const Json& value) { return value.is_null() ? "-" : value.is_string() ? text(value) : value.dump(); }

std::string show_time(const Json& time) {
  return time.is_null() ? "-" : format_time(time_of(time) / kSecond * kSecond);
}

std::string show_span(const Json& from, const Json& to) {
  return from.is_null() || to.is_null() ? "-" : format_duration(time_of(to) - time_of(from));
}

std::string section(const std::string& title, const std::vector<Row>& rows, size_t hidden = 0, const char* where = "") {
  return fmt::format("\n{}:\n{}{}", title, table(rows, "  "),
                     hidden == 0 ? "" : fmt::format("  ({} {})\n", hidden, where));
}

// Without the time between its attempts.
Millis run_time(const Json& job) {
  Millis total = std::llround(job.value("runSeconds", 0.0) * kSecond);
  for (const Json& attempt : field(job, "attempts")) {
    if (!attempt["startedAt"].is_null() && attempt["finishedAt"].is_null())
      total += engine::wall_time() - time_of(attempt["startedAt"]);
  }
  return total;
}

std::string show_seconds(const Json& seconds) { return format_duration(std::llround(seconds.get<double>()) * kSecond); }

void add_recovery_rows(const Json& job, std::vector<Row>& rows) {
  if (const Json& goodput = field(job, "goodput"); !goodput.is_null()) {
    std::vector<std::string> rest;
    for (const auto& [seconds, what] : {std::pair(goodput["seconds"]["startup"], "starting"),
                                        {goodput["seconds"]["lost"], "lost"},
                                        {goodput["seconds"]["stalled"], "stalled"},
                                        {goodput["waitingSeconds"], "between attempts"}}) {
      if (seconds >= 1) rest.push_back(show_seconds(seconds) + " " + what);
    }
    rows.push_back({"Goodput:", fmt::format("{:.1f}%{}", 100 * goodput.value("ratio", 0.0),
                                            rest.empty() ? "" : " (" + join(rest, ", ") + ")")});
    if (const Json& interval = goodput["checkpointIntervalSeconds"]; !interval.is_null() && job["finishedAt"].is_null())
      rows.push_back({"Advice:", "at its rate of failures, save a checkpoint every " + show_seconds(interval)});
  }
  if (const Json& checkpoint = field(job, "checkpoint"); !checkpoint.is_null())
    rows.push_back({"Checkpoint:", printable(show(checkpoint["path"])) +
                                       (checkpoint["step"].is_null() ? "" : " at step " + show(checkpoint["step"]))});
  if (const Json& recovery = field(job, "recovery"); !recovery.is_null()) {
    const Json& hang = recovery["hangAfterSeconds"];
    rows.push_back({"Recovery:", (flag(recovery["acts"]) ? "on" : "only advised") +
                                     (hang.is_null() ? "" : "; a silence of " + show_seconds(hang) + " is a hang")});
    if (!recovery["lastDecision"].is_null()) rows.push_back({"Decided:", printable(show(recovery["lastDecision"]))});
    if (!recovery["excludedNodes"].empty())
      rows.push_back({"Leaves out:", join(recovery["excludedNodes"].get<std::vector<std::string>>(), ", ")});
  }
}

void add_setup_rows(const Client& client, const Json& job, std::vector<Row>& rows) {
  const Json setup = client.get(JobName::of(job).path("/setup"));
  if (!setup["command"].empty()) rows.push_back({"Command:", shorten(shell_line(setup["command"]), kCommandBytes)});
  if (const std::string& commit = text(setup["commit"]); !text(setup["code"]).empty())
    rows.push_back({"Code:", text(setup["code"]).substr(0, 12) + (commit.empty() ? "" : ", at commit " + commit)});
  if (job.contains("tags")) rows.push_back({"Tags:", join(job["tags"].get<std::vector<std::string>>(), ", ")});
  if (job.contains("notes")) rows.push_back({"Notes:", text(job["notes"])});
}

std::string describe_summary(const Client& client, const Json& job) {
  std::vector<Row> rows = {
      {"Name:", fmt::format("{}/{}", show(job["namespace"]), show(job["name"]))},
      {"Kind:", show(job["kind"]) + (text(field(job, "runtime")).empty() ? "" : " on runtime " + show(job["runtime"]))},
      {"UID:", show(job["uid"])},
      {"Phase:", show(job["phase"]) + (flag(job["stuck"]) ? ", stuck since " + show_time(job["since"]) : "")},
      {"Reason:", show(job["reason"])},
      {"Message:", show(job["message"])}};
  for (const auto& [title, key] : {std::pair("Created:", "createdAt"),
                                   {"Started:", "startedAt"},
                                   {"Finished:", "finishedAt"},
                                   {"Deleted:", "deletedAt"}}) {
    if (!job[key].is_null()) rows.push_back({title, show_time(job[key])});
  }
  if (is_study_kind(kind_of(job))) {
    const Json& objective = job["objective"];
    rows.push_back(
        {"Objective:", fmt::format("{} {} (each trial's {}){}", show(objective["direction"]), show(objective["metric"]),
                                   show(objective["strategy"]),
                                   objective["goal"].is_null() ? "" : ", until " + show(objective["goal"]))});
    rows.push_back({"Search:", fmt::format("sampler {}, pruner {}, {} at a time", show(job["sampler"]),
                                           show(job["pruner"]), show(job["parallelTrials"]))});
    rows.push_back({"Trials:", trial_counts(job)});
    rows.push_back({"Best:", text_or(best_trial(job), "-")});
    return table(rows);
  }
  if (!job["study"].is_null()) rows.push_back({"Study:", show(job["study"]["name"])});
  add_setup_rows(client, job, rows);
  if (const Json& progress = job["progress"]; integer(progress["samples"]) > 0 || !progress["metrics"].empty()) {
    std::string line = progress["percentage"].is_null() ? "" : show(progress["percentage"]) + "%  ";
    if (const Json& seconds = progress["estimatedRemainingSeconds"]; !seconds.is_null())
      line += "ETA " + format_duration(integer(seconds) * kSecond) + "  ";
    rows.push_back({"Progress:", line + latest_metrics(job, SIZE_MAX)});
  }
  if (!job["startedAt"].is_null()) rows.push_back({"Run time:", format_duration(run_time(job))});
  rows.push_back({"Restarts:", show(job["restarts"])});
  if (job["gpuHours"] > 0) {
    rows.push_back({"GPU-hours:", fmt::format("{:.2f}, of which {:.2f} lost", job.value("gpuHours", 0.0),
                                              job.value("gpuHoursLost", 0.0))});
  }
  add_recovery_rows(job, rows);
  for (const Json& warning : job["warnings"]) rows.push_back({"Warning:", show(warning)});
  return table(rows);
}

std::string other_failures_on_node(const Client& client, const Json& job, const Json& attempt) {
  const std::string& name = text(attempt["failure"]["node"]);
  const Json nodes = client.get("/api/v1/nodes" + system::query_string({{"node", name}}));
  const Json& node = entry(nodes["items"], name);
  std::vector<std::string> others;
  for (const Json& other : field(node, "recent")) {
    if ((other["uid"] == job["uid"] && other["attempt"] == attempt["number"]) || others.size() == kOtherFailures)
      continue;
    others.push_back(fmt::format("{}/{} ({}, {}, {})", show(other["namespace"]), show(other["job"]),
                                 show(other["reason"]), show(other["class"]), show_time(other["at"])));
  }
  if (others.empty()) return "no other failure began there";
  const int64_t count = std::max<int64_t>(integer(field(node, "failures")) - 1, 1);
  return fmt::format("{} other {} began there: {}", count, count == 1 ? "failure" : "failures", join(others, ", "));
}

std::string describe_attempt_failure(const Client& client, const Json& job, const Json& attempt) {
  const Json& failure = attempt["failure"];
  std::vector<Row> rows = {
      {"Pod:", fmt::format("{} (rank {})", show(failure["pod"]), show(failure["rank"]))},
      {"Cause:",
       show(failure["reason"]) + (failure["exitCode"].is_null() ? "" : ", exit code " + show(failure["exitCode"]))},
      {"Class:",
       show(failure["class"]) + (text(failure["evidence"]).empty() ? "" : " (" + text(failure["evidence"]) + ")")},
      {"At:", show(failure["at"])}};
  if (failure.contains("cause")) rows.push_back({"Error:", show(failure["cause"])});
  if (failure.contains("hint")) rows.push_back({"Try:", show(failure["hint"])});
  if (!failure["node"].is_null())
    rows.push_back({"Node:", show(failure["node"]) + "; " + other_failures_on_node(client, job, attempt)});
  std::string output = section(fmt::format("First failure of attempt {}", show(attempt["number"])), rows);
  if (const std::string& tail = text(failure["lastOutput"]); !tail.empty()) {
    output += "  Last output:\n";
    for (const auto line : split(last_lines(tail, kOutputLines), '\n')) output += "    " + printable(line) + "\n";
  }
  return output;
}

std::string describe_attempts(const Json& attempts) {
  std::vector<Row> rows = {{"#", "CAUSE", "STARTED", "TOOK", "NODES", "OUTCOME"}};
  const size_t hidden = attempts.size() - std::min(attempts.size(), kAttemptRows);
  for (size_t i = hidden; i < attempts.size(); ++i) {
    const Json& attempt = attempts[i];
    const Json& failure = attempt["failure"];
    rows.push_back(
        {show(attempt["number"]), show(attempt["cause"]), show_time(attempt["startedAt"]),
         show_span(attempt["startedAt"], attempt["finishedAt"]), std::to_string(attempt["nodes"].size()),
         show(attempt["outcome"]) +
             (failure.is_null() ? "" : fmt::format(" ({}): {}", show(failure["class"]), show(failure["message"])))});
  }
  return section("Attempts", rows, hidden, "earlier");
}

// The last attempt's, with the one to look at first.
std::string describe_pods(const Json& job) {
  std::vector<Row> rows = {{"NAME", "RANK", "NODE", "PHASE", "EXIT", "RESTARTS", "REASON"}};
  for (const Json& pod : job["pods"]) {
    if (pod["attempt"] != job["attempts"].back()["number"]) continue;
    const auto place = pod["name"] == field(job, "culprit", "pod") ? rows.begin() + 1 : rows.end();
    rows.insert(place, {show(pod["name"]), show(pod["rank"]), show(pod["node"]), show(pod["phase"]),
                        show(pod["exitCode"]), show(pod["restarts"]), show(pod["reason"])});
  }
  const size_t hidden = rows.size() - std::min(rows.size(), kPodRows + 1);
  rows.resize(rows.size() - hidden);
  return section("Pods", rows, hidden, "more");
}

// The same entry from many pods takes one line.
std::string describe_timeline(const Json& items) {
  constexpr size_t kNearby = 4;
  std::vector<std::pair<const Json*, size_t>> groups;
  for (const Json& item : items) {
    const auto nearby = groups.end() - static_cast<ptrdiff_t>(std::min(groups.size(), kNearby));
    const auto alike = std::find_if(groups.rbegin(), std::make_reverse_iterator(nearby), [&](const auto& group) {
      return !group.first->contains("pod") || (*group.first)["reason"] == item["reason"];
    });
    if (item.contains("pod") && alike.base() != nearby && alike->first->contains("pod")) {
      ++alike->second;
    } else {
      groups.emplace_back(&item, 0);
    }
  }
  const size_t hidden = groups.size() - std::min(groups.size(), kTimelineRows);
  std::vector<Row> rows;
  for (size_t i = hidden; i < groups.size(); ++i) {
    const auto& [item, more] = groups[i];
    rows.push_back({show_time((*item)["time"]), show((*item)["reason"]),
                    shorten(show((*item)["message"]), 200) + (more == 0 ? "" : fmt::format(" (and {} more)", more))});
  }
  return section("Timeline", rows, hidden, "earlier entries are not shown");
}

int describe(const DescribeFlags& flags) {
  const Client client(flags);
  const char* separator = "";
  for (const JobName& name : client.chosen_jobs(flags, /*takes_studies=*/true)) {
    const Json job = client.view_of(name, flags.at);
    const Json& attempts = field(job, "attempts");
    print(std::exchange(separator, "\n") + describe_summary(client, job));
    const auto failed = std::find_if(attempts.rbegin(), attempts.rend(),
                                     [](const Json& attempt) { return !attempt["failure"].is_null(); });
    if (failed != attempts.rend() && job["phase"] != "Succeeded") print(describe_attempt_failure(client, job, *failed));
    if (!attempts.empty()) print(describe_attempts(attempts) + describe_pods(job));
    if (const Json trials =
            JobName::of(job).is_study() && flags.at.empty() ? newest_trials(client, job, kTrialRows) : Json();
        !trials.empty()) {
      const auto hidden =
          static_cast<size_t>(std::max<int64_t>(integer(job["counts"]["total"]) - std::ssize(trials), 0));
      print(section("Newest trials", trial_rows(job, trials), hidden, "more are listed by `trainledger trials`"));
    }
    print(describe_timeline(client.get(JobName::of(job).path("/timeline", {{"at", show(job["position"])}}))["items"]));
  }
  return kDone;
}

}  // namespace

std::string describe_failure(const Client& client, const Json& job) {
  return field(job, "failure").is_null() ? "" : describe_attempt_failure(client, job, job["attempts"].back());
}

Command describe_command() {
  return make_command("describe", "Say where a job or study stands and why: failure, attempts, pods, timeline", "train",
                      describe);
}

}  // namespace trainledger::cli
