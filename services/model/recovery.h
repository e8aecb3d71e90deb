#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>
#include "services/model/phases.h"
#include "services/model/record.h"
#include "services/model/time.h"

// The values of recovery. docs/recovery.md has its rules.
namespace trainledger {

struct Checkpoint {
  std::string path;
  std::optional<int64_t> step;
  int64_t attempt = 0;
  Millis at = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("at", self.at, Spelling::kTime);
    visit("attempt", self.attempt, Spelling::kAlways);
    visit("path", self.path, Spelling::kAlways);
    visit("step", self.step, Spelling::kAlways);
  }
  bool operator==(const Checkpoint&) const = default;
};

// Why a JobSet is replaced. The last two are no failure of the attempt.
enum class Trouble { kFailure, kHang, kNodeLost, kUnplaced, kResumed };
constexpr auto names_of(Trouble) { return std::array{"Failure", "Hang", "NodeLost", "Unplaced", "Resumed"}; }

constexpr bool fails_attempt(Trouble trouble) { return trouble <= Trouble::kNodeLost; }

// How much speaks against the nodes of a decision. The next attempt would rather be elsewhere; must be elsewhere; or
// must be, and the failure goes on their record.
enum class Blame { kPossible, kLikely, kShown };
constexpr auto names_of(Blame) { return std::array{"Possible", "Likely", "Shown"}; }

struct RecoveryDecision {
  bool advice = false;   // It is an observer's, and nothing is done.
  bool retries = false;  // Else the job ends.
  Trouble trouble = Trouble::kFailure;
  int64_t attempt = 0;
  std::string job_set;  // Its UID.
  std::string pod;      // The UID of the one to look at.
  FailureClass failure_class = FailureClass::kUnknown;
  std::string reason;
  std::string evidence;
  std::string verdict;  // What follows from the evidence, in words.
  std::vector<std::string> nodes;
  Blame blame = Blame::kPossible;
  std::optional<int64_t> step;  // The last that the attempt reached.
  Millis at = 0;
  Millis run_time = 0;
  bool counted = false;   // Against the user's own budget of restarts.
  int64_t repeats = 0;    // How often in a row the same trouble came at this step before.
  int64_t fruitless = 0;  // Failures in a row after which the job was no further.
  Millis not_before = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("advice", self.advice);
    visit("at", self.at);
    visit("attempt", self.attempt);
    visit("blame", self.blame, Spelling::kAlways);
    visit("class", self.failure_class, Spelling::kAlways);
    visit("counted", self.counted);
    visit("evidence", self.evidence);
    visit("fruitless", self.fruitless);
    visit("jobSet", self.job_set);
    visit("nodes", self.nodes);
    visit("notBefore", self.not_before);
    visit("pod", self.pod);
    visit("reason", self.reason);
    visit("repeats", self.repeats);
    visit("retries", self.retries);
    visit("runTime", self.run_time);
    visit("step", self.step);
    visit("trouble", self.trouble, Spelling::kAlways);
    visit("verdict", self.verdict);
  }
  bool operator==(const RecoveryDecision&) const = default;
};

// What the JobSet of a recovering job gets besides what was rendered.
struct AttemptPlan {
  int64_t attempt = 0;
  std::set<std::string> excluded;  // Nodes, as are the next two.
  std::set<std::string> disfavoured;
  std::set<std::string> unfenced;  // A pod of an earlier attempt may still run there.
  std::optional<Checkpoint> checkpoint;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("attempt", self.attempt);
    visit("checkpoint", self.checkpoint);
    visit("disfavoured", self.disfavoured);
    visit("excluded", self.excluded);
    visit("unfenced", self.unfenced);
  }
  bool operator==(const AttemptPlan&) const = default;
};

// A failure that began on a node, and that its job got past elsewhere.
struct Strike {
  std::string job;  // Its UID.
  Millis at = 0;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("at", self.at);
    visit("job", self.job);
  }
  bool operator==(const Strike&) const = default;
};

struct Quarantine {
  Millis since = 0;
  Millis until = 0;  // 0: until it is lifted.
  std::string reason;
  bool automatic = false;

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("automatic", self.automatic, Spelling::kAlways);
    visit("reason", self.reason, Spelling::kAlways);
    visit("since", self.since, Spelling::kTime);
    visit("until", self.until, Spelling::kTime);
  }
  bool operator==(const Quarantine&) const = default;
};

struct NodeRecord {
  std::string name;
  std::vector<Strike> strikes;
  std::optional<Quarantine> quarantine;  // The latest, which may be over.
  int64_t terms = 0;                     // Quarantines in a row, each begun in the probation of the one before.
  Millis cleared_at = 0;                 // Strikes up to then were pardoned.

  bool is_quarantined(Millis now) const { return quarantine && (quarantine->until == 0 || now < quarantine->until); }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("clearedAt", self.cleared_at);
    visit("name", self.name, Spelling::kAlways);
    visit("quarantine", self.quarantine);
    visit("strikes", self.strikes);
    visit("terms", self.terms);
  }
  bool operator==(const NodeRecord&) const = default;
};

// In seconds.
struct TimeSpent {
  double productive = 0;
  double startup = 0;
  double lost = 0;
  double stalled = 0;

  double total() const { return productive + startup + lost + stalled; }
  void add(const TimeSpent& more) {
    productive += more.productive;
    startup += more.startup;
    lost += more.lost;
    stalled += more.stalled;
  }

  using IsRecord = void;
  static void fields(auto& self, auto visit) {
    visit("lost", self.lost, Spelling::kAlways);
    visit("productive", self.productive, Spelling::kAlways);
    visit("stalled", self.stalled, Spelling::kAlways);
    visit("startup", self.startup, Spelling::kAlways);
  }
  bool operator==(const TimeSpent&) const = default;
};

}  // namespace trainledger
