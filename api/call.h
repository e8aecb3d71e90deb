#pragma once

#include "api/http_server.h"
#include "services/engine/history.h"
#include "services/engine/loop.h"
#include "services/engine/platform.h"

namespace trainledger::api {

// What the routes work with.
struct Backing {
  const storage::Store& store;
  engine::Platform& platform;
  engine::Loop* loop;  // nullptr for a read-only store.
  std::map<std::string, Json> builtin_runtimes;
};

// One request that has found its route. The readers throw a BadRequest that names the parameter.
struct Call {
  const Backing& backing;
  const Request& request;
  StringMap parameters;  // Of the path and of the query.
  std::string token;
  engine::Caller caller;

  std::string text(const std::string& name) const;
  std::string choice(const std::string& name, const std::vector<std::string>& allowed) const;
  std::optional<int64_t> number(const std::string& name, int64_t minimum, int64_t maximum) const;
  std::optional<bool> flag(const std::string& name) const;
  Millis time(const std::string& name) const;

  // The caller's scope; Forbidden if `ns` is set and outside it.
  storage::Scope scope(engine::Permission permission, const std::string& ns = "") const;
  bool may_read_output(const storage::JobRow& job) const;

  // The job that the path, `uid` and `at` name; NotFound if there is none for this caller.
  storage::JobRow find_job(engine::Permission permission = engine::Permission::kReadJob) const;
  // `at`: a position or a time.
  engine::Moment moment() const;
  reduce::Job load(const storage::JobRow& job) const;
  // The last position of the job's stream that `at` allows.
  Position last_position(const storage::JobRow& job) const;
};

inline Response json_response(const Json& body) { return {.body = dump(body)}; }

// A job's view without the output that it quotes.
std::string without_output(const std::string& view);

}  // namespace trainledger::api
