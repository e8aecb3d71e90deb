#include "services/cli/follow.h"

#include <fmt/core.h>

#include "services/cli/artifacts.h"
#include "services/cli/describe.h"
#include "services/cli/output_relay.h"
#include "services/cli/progress.h"
#include "services/cli/study_text.h"
#include "services/model/reasons.h"

namespace trainledger::cli {
namespace {

constexpr size_t kLiveTrials = 40;
constexpr size_t kBestTrials = 20;
constexpr Millis kFollowPause = 100;
// A service that is restarting is waited for this long.
constexpr Millis kOutage = 5 * kMinute;

// A study's trials may outlast its ending, and their pods the trials.
bool has_live_trials(const Client& client, const Json& study) {
  if (integer(study["counts"]["pending"]) + integer(study["counts"]["running"]) > 0) return true;
  const Json jobs = client.get(
      "/api/v1/jobs" +
      system::query_string({{"namespace", text(study["namespace"])},
                            {"order", "newest"},
                            {"limit", std::to_string(kLiveTrials)},
                            {"labelSelector", fmt::format("{}={}", names::kStudyLabel, text(study["uid"]))}}));
  return std::any_of(jobs["items"].begin(), jobs["items"].end(), has_live_pods);
}

std::string final_table(const Client& client, const Json& study) {
  const Json best_first =
      client.get(JobName::of(study).path("/trials", {{"sort", "objective"}, {"limit", std::to_string(kBestTrials)}}));
  if (best_first["items"].empty()) return "";
  const int64_t more = integer(best_first["total"]) - std::ssize(best_first["items"]);
  return table(trial_rows(study, best_first["items"])) + (more > 0 ? fmt::format("({} more)\n", more) : "");
}

class Follower {
 public:
  Follower(const Client& client, const server::StopSignals& signals, const Following& how)
      : client_(client), signals_(signals), how_(how), display_(how.with_output) {}

  int run(const std::vector<JobName>& jobs) {
    if (how_.with_output && !jobs.front().is_study()) relay(jobs.front(), "");
    for (Millis heard_at = engine::wall_time(); !has_service_failed();) {
      try {
        if (look(jobs)) break;
        heard_at = engine::wall_time();
      } catch (const Error& error) {
        if (error.code() != Code::kUnavailable || engine::wall_time() - heard_at > kOutage) throw;
        client_.revive();
      }
      if (signals_.wait(kFollowPause)) interrupt();
    }
    const auto has_ended = [](const auto& item) { return !item.second || item.second->has_ended(); };
    while (!std::ranges::all_of(relays_, has_ended) && !signals_.wait(5)) {
    }
    relays_.clear();
    int status = has_service_failed() ? kFailed : kDone;
    for (const Json& view : views_) status = std::max(status, report(view));
    return status;
  }

 private:
  bool has_service_failed() const { return how_.service_failed != nullptr && *how_.service_failed; }

  bool has_ended(const Json& view) const {
    if (JobName::of(view).is_study()) return is_finished(view) && !has_live_trials(client_, view);
    return (is_finished(view) || view["reason"] == reasons::kStopped) && !has_live_pods(view);
  }

  void relay(const JobName& job, const std::string& prefix) {
    if (!relays_.contains(job.uid)) relays_[job.uid] = std::make_unique<OutputRelay>(client_, job, prefix);
  }

  // True once all have ended.
  bool look(const std::vector<JobName>& jobs) {
    std::vector<Json> views;
    for (const JobName& job : jobs) {
      Json& view = views.emplace_back(client_.get(job.path()));
      if (job.is_study()) view["trials"] = newest_trials(client_, view, kLiveTrials);
    }
    views_ = std::move(views);
    const Json& first = views_.front();
    if (how_.with_output) {
      for (const Json& trial : field(first, "trials")) {
        if (const std::string& uid = text(field(trial, "job")); !uid.empty())
          relay(JobName::named(kAnyJob, jobs.front().ns, text(trial["name"]), uid),
                fmt::format("[trial {}] ", integer(trial["number"])));
      }
      for (auto& [uid, relay] : relays_) {
        if (relay && relay->has_ended()) relay.reset();
      }
    }
    // A job's own output says how far it is, so only what holds it up is added.
    if (!how_.with_output || flag(first["stuck"]) || (first["phase"] == "Suspended" && !is_interrupted_))
      display_.show(views_);
    return std::ranges::all_of(views_, [&](const Json& view) { return has_ended(view); });
  }

  void interrupt() {
    display_.interrupt();
    if (std::exchange(is_interrupted_, true))
      throw Error(Code::kUnavailable, "interrupted again; the pods are still stopping");
    tell("stopping the jobs");
    for (const Json& view : views_) {
      const JobName name = JobName::of(view);
      if (is_finished(view) && !(name.is_study() && has_live_trials(client_, view))) continue;
      try {
        how_.with_output && !name.is_study() ? client_.call("POST", name.path("/stop"))
                                             : client_.call("DELETE", name.path());
      } catch (const Error& error) {
        if (error.code() != Code::kConflict && error.code() != Code::kNotFound) throw;  // Else it has just ended.
      }
    }
  }

  int report(const Json& view) const {
    const bool is_study = JobName::of(view).is_study();
    const bool succeeded = view["phase"] == "Succeeded" && !(is_study && view["best"].is_null());
    if (!how_.with_output || is_study) {
      print((is_study ? final_table(client_, view) : "") + outcome_line(view) + describe_failure(client_, view));
      flush_results();
      if (how_.with_output && succeeded) tell_of_artifacts(client_, client_.run_named(JobName::of(view)));
      return succeeded ? kDone : kFailed;
    }
    const std::string& hint = text(field(view, "failure", "hint"));
    print(outcome_line(view) + (hint.empty() ? "" : "Try: " + printable(hint) + "\n"));
    flush_results();
    tell_of_artifacts(client_, view);
    const int64_t code = integer(field(view, "failure", "exitCode"));
    return succeeded ? kDone : code > 0 && code <= UINT8_MAX ? static_cast<int>(code) : kFailed;
  }

  const Client& client_;
  const server::StopSignals& signals_;
  const Following& how_;
  ProgressDisplay display_;
  std::vector<Json> views_;
  std::map<std::string, std::unique_ptr<OutputRelay>> relays_;  // By the job's UID; null once it has ended.
  bool is_interrupted_ = false;
};

}  // namespace

int follow(const Client& client, const std::vector<JobName>& jobs, const server::StopSignals& signals,
           const Following& how) {
  return Follower(client, signals, how).run(jobs);
}

}  // namespace trainledger::cli
