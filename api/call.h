#pragma once

#include "api/forwarder.h"
#include "services/engine/history.h"
#include "services/engine/loop.h"
#include "services/engine/platform.h"
#include "services/telemetry/metrics.h"

namespace trainledger::api {

// What the routes work with.
struct Backing {
  const storage::Store& store;
  engine::Platform& platform;
  engine::Loop* loop;  // nullptr for a read-only store, and in a follower.
  std::map<std::string, Json> builtin_runtimes;
  std::vector<std::string> metric_labels;
  std::shared_ptr<telemetry::RequestCounts> requests = std::make_shared<telemetry::RequestCounts>();
  std::shared_ptr<Forwarder> forwarder;  // Of a follower.
  bool needs_no_network = false;         // Neither to read the store nor to check a token.
  std::vector<std::string> namespaces;   // Those that are watched; none is all.
};

// One request that has found its route. The readers throw a BadRequest that names the parameter.
struct Call {
  const Backing& backing;
  const Request& request;
  StringMap parameters;  // Of the path and of the query.
  std::string token;
  engine::Caller caller;

  std::string text(const std::string& name) const;
  std::string namespace_or_default() const { return text_or(text("namespace"), "default"); }
  std::string choice(const std::string& name, const std::vector<std::string>& allowed) const;
  std::optional<int64_t> number(const std::string& name, int64_t minimum, int64_t maximum) const;
  // The `kind` that picks one of several jobs or studies of a name; empty if it is not given.
  std::string kind(bool of_study) const;
  std::optional<bool> flag(const std::string& name) const;
  Millis time(const std::string& name) const;

  // The caller's scope; Forbidden if `ns` is set and outside it.
  storage::Scope scope(engine::Permission permission, const std::string& ns = "") const;
  // Throws NotFound for a namespace that is outside --namespace and has no history.
  void require_watched(const std::string& ns) const;
  bool may_read_output(const storage::JobRow& job) const;

  // Throws Forbidden where the store is read-only.
  engine::Loop& loop() const;

  // Before jobs' rows are read, so that a caller sees its own reports.
  void catch_up() const {
    if (backing.loop != nullptr) backing.loop->catch_up();
  }
  // The job that the path, `uid` and `at` name; NotFound if there is none for this caller.
  storage::JobRow find_job(engine::Permission permission = engine::Permission::kReadJob) const;
  storage::StudyRow find_study() const;
  // The filters and page of a list of jobs or studies.
  storage::JobQuery list_query(engine::Permission permission, const std::vector<std::string>& phases) const;
  // `at`: a position or a time.
  engine::Moment moment() const;
  reduce::Job load(const storage::JobRow& job) const;
  // The last position of the job's stream that `at` allows.
  Position last_position(const storage::JobRow& job) const;
};

inline Response json_response(const Json& body) { return {.body = dump(body)}; }
inline Response written(Position position) { return json_response({{"position", position}}); }

[[noreturn]] void refuse(const std::string& parameter, const std::string& message);

inline constexpr int64_t kDefaultPage = 500;
inline constexpr int64_t kMaxPage = 5000;

// `rows` were asked for by `Call::list_query`, which wants one more than the page holds.
Response page_response(const storage::JobQuery& query, const std::vector<storage::JobRow>& rows,
                       const std::function<std::string(const storage::JobRow&)>& view_of);

}  // namespace trainledger::api
