#pragma once

#include <limits>
#include "services/model/event.h"
#include "services/model/selector.h"
#include "storage/history_rows.h"

// The rows of the tables that index the log. All but cursors can be rebuilt from it.
namespace trainledger::storage {

inline constexpr Position kEnd = std::numeric_limits<Position>::max();

// A moment in the log: the last event within both limits.
struct Moment {
  Position position = kEnd;
  Millis time = std::numeric_limits<Millis>::max();
};

// A failed attempt, filed under the node on which it began.
struct FailureRow {
  std::string stream;
  int64_t attempt = 0;
  std::string ns;
  std::string job;
  Millis job_created_at = 0;
  std::string node;
  std::string failure_class;
  std::string reason;
  Millis time = 0;

  bool operator==(const FailureRow&) const = default;
};

struct JobRow {
  std::string stream;
  Position first_position = 0;
  Millis created_at = 0;
  std::string kind;
  std::string ns;
  std::string name;
  Phase phase = Phase::kPending;
  std::string runtime;
  StringMap labels;
  bool deleted = false;
  bool live = false;  // Whether start-up loads it.
  std::string view;   // JSON text, served as it is.
  std::vector<std::string> nodes;
  std::vector<FailureRow> failures;
  Millis changed_at = 0;      // The time of its last event.
  int64_t failures_from = 0;  // `failures` replace those of this attempt and later ones. `nodes` only add.
  std::optional<std::vector<std::string>> tags;  // Not set for a job that has never had any.

  bool operator==(const JobRow&) const = default;
};

// A study is listed like a job. It has no runtime, nodes or failures.
using StudyRow = JobRow;

struct TrialRow {
  std::string study;
  int64_t number = 0;
  std::string name;
  Position position = 0;  // Of its last change.
  std::string view;

  bool operator==(const TrialRow&) const = default;
};

// What one attempt's pods held.
struct UsageRow {
  std::string stream;
  int64_t attempt = 0;
  std::string ns;
  std::string kind;
  Millis created_at = 0;  // Of the job.
  Millis began = 0;
  Millis ended = 0;    // The largest time there is, while a pod lives.
  std::string record;  // JSON text: whose it is, and its spans. projections/usage.cc writes and reads it.

  bool operator==(const UsageRow&) const = default;
};

// Which stream an object belongs to, and how much of it has been seen.
struct Route {
  std::string stream;
  std::string kind;
  std::string ns;
  int64_t version = 0;
  bool gone = false;

  bool operator==(const Route&) const = default;
};

// The jobs, or the studies, that a caller may see.
struct Scope {
  Scope() = default;
  explicit Scope(std::map<std::string, Millis> only) : everything(false), namespaces(std::move(only)) {}

  bool everything = true;
  // Else these, and in each only what was created since that time. A key is a namespace, for every kind; or
  // "KIND/NAMESPACE", for one kind; or "KIND/", for one kind everywhere.
  std::map<std::string, Millis> namespaces;

  bool admits(const std::string& ns, Millis created_at, const std::string& kind = "") const;
  // Whether anything in the namespace is within it; with an empty `ns`, whether some kind is in every namespace.
  bool reaches(const std::string& ns) const;
};

// Empty fields match anything.
struct JobQuery {
  Scope scope;
  std::string uid;
  std::string ns;
  std::string name;
  std::string kind;
  std::optional<Phase> phase;
  std::string runtime;
  std::string node;
  Selector selector;
  std::optional<bool> deleted;
  bool live_only = false;
  Millis since = 0;  // Creation time, inclusive.
  Millis until = 0;  // Exclusive.
  bool newest_first = false;
  std::optional<std::pair<Millis, Position>> after;  // The creation time and first position of the last row before.
  size_t limit = 500;
  std::string search;  // Part of the name, in lower case as names are.
  std::string tag;
  Millis changed_since = 0;  // If set, only those that are not live, and had an event since then.
};

struct TrialQuery {
  std::string study;
  std::string name;
  Position changed_after = 0;
  int64_t above_number = 0;
};

// The rows that overlap a window.
struct UsageQuery {
  Scope scope;
  std::string ns;
  std::string stream;
  Millis since = 0;
  Millis until = std::numeric_limits<Millis>::max();
};

// The rows of one curve at one level.
struct CurveQuery {
  std::string stream;
  CurveName curve;
  int64_t level = 0;
  Position after = 0;
  Position until = kEnd;
  bool only_last = false;
};

struct FailureQuery {
  Scope scope;
  std::string node;
  Millis since = 0;
  size_t limit = 100'000;
};

struct JobCount {
  std::string ns;
  std::string kind;
  std::string phase;
  int64_t count = 0;  // Of jobs that are not deleted.

  auto operator<=>(const JobCount&) const = default;
};

}  // namespace trainledger::storage
