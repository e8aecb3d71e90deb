#include "services/maintenance/retention.h"

#include <spdlog/spdlog.h>

#include <cmath>
#include "services/engine/history.h"
#include "services/model/strings.h"
#include "services/projections/studies.h"
#include "services/projections/trials.h"

namespace trainledger::maintenance {
namespace {

// One event tells of a batch, and one commit deletes it.
constexpr size_t kStreamsPerBatch = 200;
constexpr size_t kEventsPerBatch = 20'000;

Prunable read_stream(const storage::Store& store, const storage::JobRow& row) {
  Prunable found{.row = row, .pods = engine::pod_uids_of(store, row.stream)};
  storage::scan_records(store, row.stream, 0, [&](const LogRecord& event) {
    found.positions.push_back(event.position);
    found.bytes += std::ssize(event.body);
    return true;
  });

  store.usage({.stream = row.stream}, [&](const storage::UsageRow& usage) { found.usage.push_back(usage); });
  return found;
}

// The streams that a study which is not deleted still reads: its trials' jobs, and the study that it took up.
class InUse {
 public:
  explicit InUse(const storage::Store& store) {
    for (const auto& row : store.studies({.deleted = false, .limit = SIZE_MAX})) {
      studies_.insert(row.stream);
      streams_.insert(projections::study_in(row).warm_start);
      // The jobs that another controller made have no label of ours.
      for (const auto& trial : store.trials({row.stream})) {
        if (const TrialSummary summary = projections::trial_in(trial); summary.origin == TrialOrigin::kObserved)
          streams_.insert(summary.job);
      }
    }
    for (const auto& row : store.studies({.live_only = true, .limit = SIZE_MAX})) studies_.insert(row.stream);
  }

  bool has(const storage::JobRow& row) const {
    const auto study = row.labels.find(names::kStudyLabel);
    return streams_.contains(row.stream) || (study != row.labels.end() && studies_.contains(study->second));
  }

 private:
  std::set<std::string> studies_;
  std::set<std::string> streams_;
};

std::vector<std::pair<Position, Position>> holes_of(const std::vector<Prunable>& streams) {
  std::set<Position> positions;
  for (const Prunable& stream : streams) positions.insert(stream.positions.begin(), stream.positions.end());
  std::vector<std::pair<Position, Position>> holes;
  for (const Position position : positions) {
    if (holes.empty() || holes.back().second != position - 1) holes.emplace_back(position, position);
    holes.back().second = position;
  }
  return holes;
}

// A snapshot goes with the last job or study that has it.
void prune_code(engine::Engine& engine, const std::vector<Prunable>& pruned) {
  std::map<std::pair<std::string, std::string>, size_t> users;
  for (const Prunable& one : pruned) {
    if (const std::string& digest = value_in(one.row.labels, names::kCodeLabel); !digest.empty())
      ++users[{one.row.ns, digest}];
  }
  for (const auto& [snapshot, count] : users) {
    const auto& [ns, digest] = snapshot;
    const Selector of_it(std::string(names::kCodeLabel) + "=" + digest);
    const storage::JobQuery query{.ns = ns, .selector = of_it, .limit = count + 1};
    // One that was applied in this commit has no row yet.
    const auto has_it = [&query, &wanted = digest](const auto& item) {
      return item.second.ns() == query.ns && item.second.object.label(names::kCodeLabel) == wanted;
    };
    if (engine.store().jobs(query).size() + engine.store().studies(query).size() == count &&
        std::ranges::none_of(engine.jobs(), has_it) && std::ranges::none_of(engine.studies(), has_it))
      engine.change_code({.ns = ns, .digest = digest});
  }
}

}  // namespace

std::vector<Prunable> choose_prunable(const storage::Store& store, const RetentionPolicy& policy, Millis now) {
  // In bytes of events' bodies, to which all else that a stream takes is roughly proportional.
  int64_t excess = 0;
  if (const int64_t used = policy.store_bytes ? store.used_bytes() : 0; used > policy.store_bytes.value_or(0)) {
    const double share = 1 - static_cast<double>(*policy.store_bytes) / static_cast<double>(used);
    excess = 1 + std::llround(share * static_cast<double>(store.log_bytes()));
  }
  if (excess <= 0 && !policy.age) return {};
  const Millis cutoff = policy.age ? now - *policy.age : 0;
  std::optional<InUse> in_use;  // Costly, and most rounds have no candidate.
  std::vector<storage::JobRow> candidates;
  for (const bool studies : {false, true}) {
    storage::JobQuery query{.deleted = true, .until = excess > 0 ? 0 : std::max<Millis>(cutoff + 1, 1)};
    for (size_t found = 0; found < kStreamsPerBatch;) {
      const auto page = studies ? store.studies(query) : store.jobs(query);
      if (page.empty()) break;
      query.after = {page.back().created_at, page.back().first_position};
      for (const auto& row : page) {
        if (row.live || (excess <= 0 && row.changed_at > cutoff)) continue;
        if (!in_use) in_use.emplace(store);
        if (in_use->has(row)) continue;
        candidates.push_back(row);
        ++found;
      }
    }
  }
  std::ranges::sort(candidates, {},
                    [](const storage::JobRow& row) { return std::pair(row.changed_at, row.first_position); });
  std::vector<Prunable> chosen;
  size_t events = 0;
  for (const auto& row : candidates) {
    if ((excess <= 0 && row.changed_at > cutoff) || chosen.size() >= kStreamsPerBatch || events >= kEventsPerBatch)
      break;
    const Prunable& added = chosen.emplace_back(read_stream(store, row));
    excess -= added.bytes;
    events += added.positions.size();
  }
  return chosen;
}

std::vector<Prunable> prune(engine::Engine& engine, std::vector<Prunable> chosen) {
  std::erase_if(chosen, [&](const Prunable& one) {
    const std::string& stream = one.row.stream;
    const bool is_taken_up = std::ranges::any_of(engine.studies(), [&](const auto& item) {
      return item.second.warm_start == stream ||
             (item.second.spec.warm_start == one.row.name && item.second.ns() == one.row.ns && !item.second.managed);
    });
    return is_taken_up || one.positions.empty() || engine.is_live(stream) || engine.studies().contains(stream) ||
           !engine.store().stream_events(stream, one.positions.back(), 1).empty();
  });
  if (chosen.empty()) return chosen;
  prune_code(engine, chosen);
  LogPruned pruned{.holes = holes_of(chosen)};
  for (const Prunable& one : chosen) {
    pruned.streams.push_back({one.row.stream, one.row.kind, one.row.ns});
    for (const storage::UsageRow& row : one.usage)
      pruned.usage.push_back({row.stream, row.attempt, row.ns, row.kind, row.created_at, row.began, row.ended,
                              text_of(parse_json(row.record, "a row of the usage table"))});
  }
  engine.append_to_store_stream(std::move(pruned));
  return chosen;
}

Retention::Retention(const storage::Store& store, engine::Loop& loop, RetentionPolicy policy,
                     std::function<void(const Prunable&)> discard)
    : thread_([&store, &loop, policy, discard = std::move(discard)](const std::stop_token& stop) {
        const Millis interval =
            std::clamp(policy.age.value_or(kMinute), kSecond, policy.store_bytes ? 5 * kSecond : kMinute);
        bool was_over = false;
        std::mutex mutex;
        std::unique_lock lock(mutex);
        for (Millis pause = 0; !std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(pause),
                                                                       [&] { return stop.stop_requested(); });) {
          pause = interval;
          try {
            auto streams = choose_prunable(store, policy, engine::wall_time());
            if (!streams.empty())
              loop.call([&](engine::Engine& engine) { streams = prune(engine, std::move(streams)); });
            const bool is_over = streams.empty() && policy.store_bytes && store.used_bytes() > policy.store_bytes;
            if (!std::exchange(was_over, is_over) && is_over)
              spdlog::warn("the store is larger than --retain-size, and has no deleted job or study left to prune");
            if (streams.empty()) continue;
            spdlog::info("pruned {} deleted jobs and studies", streams.size());
            for (const Prunable& stream : streams) discard(stream);
            pause = 0;
          } catch (const std::exception& error) {
            spdlog::warn("nothing was pruned: {}", error.what());
          }
        }
      }) {}

}  // namespace trainledger::maintenance
