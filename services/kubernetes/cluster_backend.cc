#include "services/kubernetes/cluster_backend.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "services/kubernetes/katib_history.h"
#include "services/model/strings.h"
#include "services/projections/jobs.h"

namespace trainledger::kubernetes {
namespace {

using Urgency = engine::Loop::Urgency;
using State = Watcher::State;

// With a namespace, or nothing for all: when we last were watching there. A gap starts at that time.
constexpr const char* kAliveCursor = "alive/";
// The output of a job that finished this shortly before we stopped may not have been read.
constexpr Millis kOutputOwedFor = 5 * kMinute;
constexpr Millis kAliveInterval = 5 * kSecond;
constexpr int kStartTries = 7;

}  // namespace

std::string cluster_origin(Client& client) {
  BackOff back_off;
  for (int tries = 1;; ++tries) {
    try {
      return "cluster " + uid_of(client.call({.target = path_of("v1", "Namespace", "", "kube-system")}));
    } catch (const Error& error) {
      if (error.code() == Code::kBadRequest) throw;
      if (tries == kStartTries || error.code() < Code::kTooManyRequests || contains(error.what(), "SSL") ||
          !contains(error.what(), "cannot reach")) {
        throw Error(Code::kUnavailable, std::string("cannot tell which cluster this is: ") + error.what());
      }
      spdlog::warn("{}", error.what());
      sleep_for(back_off.next(), {});
    }
  }
}

ClusterBackend::ClusterBackend(Client& client, const storage::Store& store, const output::FailurePatterns& patterns,
                               ClusterOptions options)
    : client_(client),
      store_(store),
      options_(std::move(options)),
      sink_([this](engine::Inputs inputs) { take_from_watch(std::move(inputs)); }),
      collector_(
          client, store, patterns, [this](engine::Inputs inputs) { submit(std::move(inputs)); }, options_.output) {
  for (const WatchedKind& kind : watched_kinds()) {
    if (!kind.namespaced || options_.namespaces.empty()) {
      watchers_.emplace_back(client, kind, "");
      continue;
    }
    for (const auto& ns : options_.namespaces) watchers_.emplace_back(client, kind, ns);
  }
  if (options_.manage) {
    options_.manage->can_watch = [this](const std::string& kind) { return can_watch(kind); };
    executor_.emplace(
        client, [this](engine::Inputs inputs) { take_from_executor(std::move(inputs)); }, store.head().position,
        options_.manage->own_image);
    manager_.emplace(client, store, *options_.manage);
  }
}

void ClusterBackend::start(engine::Loop& loop) {
  loop_ = &loop;
  take_up_after_downtime();
  StringMap cursors = store_.cursors();
  for (Watcher& watcher : watchers_) {
    const auto owners_known = [this, &watcher] {
      return std::ranges::none_of(watchers_, [&](const Watcher& other) {
        const bool awaited =
            other.state() == State::kStarting || (other.kind().essential && other.state() == State::kForbidden);
        return awaited && &other.kind() < &watcher.kind();
      });
    };
    threads_.emplace_back([this, &watcher, owners_known, cursor = cursors[watcher.cursor_name()]](
                              const std::stop_token& stop) { watcher.run(sink_, cursor, owners_known, stop); });
  }
  threads_.emplace_back([this](const std::stop_token& stop) { keep_time(stop); });
  if (!options_.katib_db_manager.empty()) {
    threads_.emplace_back([this, &loop](const std::stop_token& stop) {
      KatibHistory(store_, options_.katib_db_manager).run(loop, [this] { return listed(); }, stop);
    });
  }
  if (manager_)
    threads_.emplace_back(
        [this, &loop](const std::stop_token& stop) { manager_->run(loop, [this] { return listed(); }, stop); });
}

void ClusterBackend::name_creators(engine::Inputs& inputs) {
  if (const std::lock_guard lock(creators_mutex_); !creators_.empty()) {
    for (engine::Input& input : inputs) {
      auto* seen = std::get_if<Observation>(&input);
      if (seen == nullptr || seen->deleted || !seen->actor.empty()) continue;
      if (const auto found = creators_.find(object_key(seen->kind, seen->ns, seen->name)); found != creators_.end())
        seen->actor = found->second;
    }
  }
}

Position ClusterBackend::submit(engine::Inputs inputs) {
  name_creators(inputs);
  return loop_.load()->submit(std::move(inputs));
}

// A few changes wait for others, since a commit costs more than they do. A list, or a watch that is behind, does not.
void ClusterBackend::take_from_watch(engine::Inputs inputs) {
  constexpr size_t kWorthACommit = 24;
  const auto* first = inputs.empty() ? nullptr : std::get_if<Observation>(&inputs.front());
  const bool patient = first != nullptr && !first->listed && inputs.size() < kWorthACommit;
  name_creators(inputs);
  loop_.load()->submit(std::move(inputs), patient ? Urgency::kPatient : Urgency::kUrgent);
}

// The executor need not wait: if this is lost, a watch tells the same or the effect is tried again.
void ClusterBackend::take_from_executor(engine::Inputs inputs) {
  loop_.load()->post(
      [taken = std::move(inputs)](engine::Engine& engine) mutable {
        for (engine::Input& input : taken) engine.submit(std::move(input));
      },
      [](Position, const std::exception_ptr&) {}, Urgency::kPatient);
}

std::shared_ptr<void> ClusterBackend::attribute(const Json& object, const std::string& actor) {
  const std::lock_guard lock(creators_mutex_);
  return {nullptr, [this, added = creators_.emplace(object_key(object), actor)](void*) {
            const std::lock_guard later(creators_mutex_);
            creators_.erase(added);
          }};
}

engine::Inputs ClusterBackend::signs_of_life() const {
  engine::Inputs cursors;
  for (const auto& ns : options_.namespaces.empty() ? std::vector<std::string>{""} : options_.namespaces) {
    cursors.emplace_back(engine::Cursor{kAliveCursor + ns, std::to_string(engine::wall_time())});
  }
  return cursors;
}

void ClusterBackend::take_up_after_downtime() {
  StringMap cursors = store_.cursors();
  const auto alive_at = [&](const std::string& ns) {
    return std::max(parse_integer(cursors[kAliveCursor]).value_or(0),
                    parse_integer(cursors[kAliveCursor + ns]).value_or(0));
  };
  const Millis now = engine::wall_time();
  engine::Inputs inputs = signs_of_life();
  Millis owed_since = now;
  for (const auto& ns : store_.namespaces()) {
    if (!watches(ns) || alive_at(ns) == 0) continue;
    owed_since = std::min(owed_since, alive_at(ns) - kOutputOwedFor);
    if (alive_at(ns) < now) inputs.emplace_back(engine::Gap{alive_at(ns), now, ns});
  }
  submit(std::move(inputs));

  // Loading a job shows it to the collector once more.
  const auto newest = store_.jobs({.deleted = false, .newest_first = true, .changed_since = owed_since});
  loop_.load()->call([&](engine::Engine& engine) {
    for (const auto& row : newest) {
      if (row.live || projections::job_without_pods_in(row).finished_at < alive_at(row.ns) - kOutputOwedFor) continue;
      engine.job_named(row.ns, row.name, row.kind);
    }
  });
}

void ClusterBackend::keep_time(const std::stop_token& stop) {
  for (bool going = true; going;) {
    going = sleep_for(kAliveInterval, stop);
    try {
      if (listed()) submit(signs_of_life());
    } catch (const Error& error) {
      spdlog::debug("{}", error.what());  // The loop has said why already.
    }
  }
}

void ClusterBackend::stop(bool hand_back) {
  const bool was_running = !threads_.empty();
  for (auto& thread : threads_) thread.request_stop();
  threads_.clear();
  collector_.stop();
  if (executor_) executor_->stop();
  if (manager_ && hand_back && was_running) manager_->hand_back(*loop_);
}

engine::Inputs ClusterBackend::advance(const engine::Round& round) {
  if (loop_ == nullptr) return {};
  for (const auto& uid : round.changed) {
    const reduce::Job& job = round.jobs.at(uid);
    if (watches(job.ns())) collector_.look_at(job);
  }
  collector_.tick(round);
  if (executor_) executor_->carry_out(round, managing(), manager_->other_kinds());
  return {};
}

// A kind that is absent or forbidden has nothing more to say, unless the core cannot do without it.
bool ClusterBackend::listed() const {
  return std::ranges::all_of(watchers_, [&](const Watcher& watcher) {
    const State state = watcher.state();
    const bool runs_jobs = options_.manage && options_.manage->train_jobs;
    const bool needed = watcher.kind().essential || (runs_jobs && watcher.kind().kind.ends_with(names::kRuntime));
    if (state == State::kAbsent) return !needed || !runs_jobs;
    if (state == State::kBroken &&
        std::ranges::any_of(watcher.kind().needed_for, [&](const auto& kind) { return manages(kind); }))
      return false;
    return state == State::kWatching || (!needed && state != State::kStarting);
  });
}

bool ClusterBackend::can_watch(const std::string& wanted) const {
  return std::ranges::none_of(watchers_, [&](const Watcher& watcher) {
    return (watcher.state() == State::kAbsent || watcher.state() == State::kForbidden) &&
           std::ranges::count(watcher.kind().needed_for, wanted) > 0;
  });
}

bool ClusterBackend::manages(const std::string& kind) const {
  return is_study_kind(kind) || is_legacy_kind(kind) ? manager_ && std::ranges::count(manager_->other_kinds(), kind) > 0
                                                     : managing();
}

bool ClusterBackend::current() const { return listed() && (!manager_ || manager_->decided()); }

bool ClusterBackend::watches(const std::string& ns) const {
  return ns.empty() || options_.namespaces.empty() || std::ranges::count(options_.namespaces, ns) > 0;
}

engine::Platform::Health ClusterBackend::health() const {
  engine::Platform::Health health{.ready = current()};
  double broken = 0;
  std::map<std::string, Millis> heard;
  for (const Watcher& watcher : watchers_) {
    if (watcher.heard_at() != 0 && watcher.state() != State::kAbsent) {
      Millis& oldest = heard[watcher.kind().logged_kind()];
      oldest = earliest(oldest, watcher.heard_at());
    }
    // Anyone may read the notes, so they name no namespace and quote no error.
    const State state = watcher.state();
    if (state == State::kWatching) continue;
    broken += state == State::kAbsent ? 0 : 1;
    const char* why = state == State::kAbsent      ? "the cluster does not have this kind"
                      : state == State::kForbidden ? "forbidden"
                      : state == State::kStarting  ? "not listed yet"
                                                   : "the API server does not answer";
    const std::string note = watcher.kind().logged_kind() + " is not watched: " + why;
    if (health.notes.empty() || health.notes.back() != note) health.notes.push_back(note);
  }
  if (const std::string note = manager_ ? manager_->note() : ""; !note.empty()) health.notes.push_back(note);
  health.measures = {
      {"watches_down", "Watches that are cut off, forbidden or not yet listed.", broken},
      {"managing", "1 while we are the controller of TrainJobs; 0 while we only observe.", managing() ? 1.0 : 0.0},
      {"kubernetes_requests_total", "Requests to the API server.", static_cast<double>(client_.requests())},
      {"kubernetes_errors_total", "Those that got no answer, or a 401, 429 or 5xx.",
       static_cast<double>(client_.errors())}};
  for (const auto& [kind, time] : heard) {
    health.measures.push_back({"watch_age_seconds",
                               "Since a watch last brought an update or a bookmark, which comes about once a minute.",
                               static_cast<double>(engine::wall_time() - time) / kSecond,
                               {{"kind", kind}}});
  }
  return health;
}

}  // namespace trainledger::kubernetes
