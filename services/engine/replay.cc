#include "services/engine/replay.h"

#include <fmt/core.h>

#include "services/engine/engine.h"
#include "services/model/error.h"
#include "services/model/json_reading.h"
#include "services/model/strings.h"
#include "services/reduce/study_reduce.h"
#include "services/reduce/study_view.h"
#include "services/reduce/view.h"
#include "storage/holes.h"
#include "storage/memory_store.h"

namespace trainledger::engine {
namespace {

constexpr Position kEventsPerCommit = 1000;
constexpr size_t kBlockBytes = size_t{256} << 10U;

// Calls `visit` for each JSON object of a stream in which they stand one to a line, or indented as kubectl prints them.
void for_each_record(std::istream& input, const std::string& name, const std::function<void(Json)>& visit) {
  std::string record, block(kBlockBytes, '\0');
  int64_t line = 1, first_line = 1, depth = 0;
  bool quoted = false, escaped = false;
  const auto take = [&](char c) {
    if (depth == 0) {
      if (contains(" \t\r\n\xEF\xBB\xBF", {&c, 1})) return;
      first_line = line;
      if (c != '{') throw Error(Code::kBadRequest, "expected a JSON object in UTF-8");
    }
    record.push_back(c);
    if (record.size() > kMaxRecordBytes)
      throw Error(Code::kTooLarge, fmt::format("a record is larger than {} MiB", kMaxRecordBytes >> 20U));
    if (std::exchange(escaped, false)) return;
    escaped = quoted && c == '\\';
    quoted = quoted != (c == '"');
    if (!quoted) depth += c == '{' ? 1 : c == '}' ? -1 : 0;
    if (depth == 0) visit(parse_json(std::exchange(record, {}), "the record"));
  };
  try {
    while (const auto count = input.rdbuf()->sgetn(block.data(), std::ssize(block))) {
      for (std::string_view rest(block.data(), count); !rest.empty();) {
        const std::string_view piece = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
        rest.remove_prefix(piece.size());
        // A line that is a whole record need not be searched for its end.
        if (auto whole = depth == 0 && piece.starts_with('{') ? try_parse_json(piece) : std::nullopt) {
          first_line = line;
          visit(std::move(*whole));
        } else {
          std::ranges::for_each(piece, take);
        }
        line += piece.ends_with('\n') ? 1 : 0;
      }
    }
    if (depth != 0) throw Error(Code::kBadRequest, "the file ends in the middle of a record");
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}:{}: {}", name, first_line, error.what()));
  }
}

void require_order(const storage::Head& head, const Event& event, bool gapless) {
  constexpr Position kLastPosition = Position{1} << 53U;
  if (event.position > kLastPosition ||
      (gapless ? event.position != head.position + 1 : event.position <= head.position)) {
    throw Error(Code::kBadRequest,
                fmt::format("position {} does not follow position {}", event.position, head.position));
  }
  if (event.time < head.time)
    throw Error(Code::kBadRequest, fmt::format("the time goes back at position {}", event.position));
}

// The latest time in an object that lies in its past. A deletion's timestamp is when its grace period will end.
Millis latest_time(const Json& value, std::string_view key = "") {
  if (value.is_string()) {
    const bool is_time = key.ends_with("Time") || key.ends_with("Timestamp") || key.ends_with("edAt");
    return is_time && key != "deletionTimestamp" ? time_of(value) : 0;
  }
  Millis latest = 0;
  if (!value.is_structured() || key == "spec" || key == "trainerStatus" || key == "annotations" || key == "labels")
    return latest;
  for (const auto& item : value.items()) latest = std::max(latest, latest_time(item.value(), item.key()));
  return latest;
}

// Runs a recorded watch through the engine, as an observer would have seen it.
class WatchReplay {
 public:
  void add(const Json& record) {
    const std::string& type = text(field(record, "type"));
    if (type == "BOOKMARK" || type == "ERROR") return;
    if (type != "ADDED" && type != "MODIFIED" && type != "DELETED") {
      throw Error(Code::kBadRequest,
                  "expected an exported event, or a watch event from kubectl's --output-watch-events");
    }
    const Json& object = field(record, "object");
    clock_.set(std::max(clock_.now(), latest_time(object)));
    if (auto seen = observation_of(object, type == "DELETED")) {
      engine_.submit(std::move(*seen));
      engine_.commit();
    }
  }

  const storage::Store& log() const { return store_; }

 private:
  storage::MemoryStore store_;
  VirtualClock clock_{1};
  Engine engine_{
      store_, clock_, nullptr, {.origin = "replay", .orphans = {.objects = 1'000'000, .warnings = 1'000'000}}};
};

}  // namespace

std::string replay(std::istream& input, const std::string& name, Position until) {
  std::map<std::string, reduce::Job> jobs;
  std::map<std::string, reduce::Study> studies;
  std::map<std::string, std::map<int64_t, reduce::Trial>> trials;
  const auto fold = [&](const Event& event) {
    if (event.position <= until && belongs_to_study(event.type)) {
      for (reduce::Trial& trial : reduce::reduce(studies[event.stream], event).trials)
        std::swap(trials[event.stream][trial.number], trial);
    }
    if (event.position <= until && belongs_to_job(event.type)) reduce::reduce(jobs[event.stream], event);
    return true;
  };
  std::optional<WatchReplay> watch;
  storage::Head head;
  for_each_record(input, name, [&](Json record) {
    if (head.position == 0 && !watch && !record.contains("position")) watch.emplace();
    if (watch) return watch->add(record);
    const Event event = read_event(std::move(record));
    require_order(head, event, /*gapless=*/false);
    head = {event.position, event.time};
    fold(event);
  });
  if (!watch && head.position == 0) throw Error(Code::kBadRequest, name + ": no events found");
  if (watch) storage::scan(watch->log(), "", 0, fold);

  std::map<std::pair<Millis, Position>, std::string> views;
  for (const auto& [stream, job] : jobs) {
    if (!job.object.is_null()) views[{job.created_at, job.first_position}] = dump(reduce::job_view(job));
  }
  std::map<std::pair<Millis, Position>, std::string> study_views;
  for (const auto& [stream, study] : studies) {
    if (study.object.is_null()) continue;
    Json view = reduce::study_view(study);
    view["trials"] = Json::array();
    for (const auto& [number, trial] : trials[stream]) view["trials"].push_back(reduce::trial_view(trial, study.spec));
    study_views[{study.created_at, study.first_position}] = dump(view);
  }
  const auto list = [](const auto& ordered) {
    std::string items;
    for (const auto& [order, view] : ordered) items.append(items.empty() ? "" : ",").append(view);
    return items;
  };
  return fmt::format(R"({{"jobs":[{}],"studies":[{}]}})", list(views), list(study_views));
}

Position import_log(std::istream& input, const std::string& name, storage::Store& store) {
  Ledger ledger(store);
  storage::Holes holes;
  std::map<Position, int64_t> records_after_holes;
  int64_t count = 0;
  const auto commit = [&] {
    for (const auto& [stream, decision] : ledger.commit()) {
      if (!decision.live) ledger.release(stream);
    }
  };
  for_each_record(input, name, [&](Json record) {
    Event event = read_event(std::move(record));
    require_order(ledger.head(), event, /*gapless=*/++count == 1);
    if (event.position != ledger.head().position + 1) records_after_holes[event.position] = count;
    holes.pass(event.position);
    if (event.type == EventType::kLogPruned) {
      holes.explain(event.body);
      for (const Json& stream : field(event.body, "streams")) {
        const std::string& uid = text(field(stream, "uid"));
        if (ledger.route(uid))
          throw Error(Code::kBadRequest,
                      fmt::format("stream {} is said to be pruned, but has events", shorten(uid, 64)));
      }
    }
    if ((event.position == 1) != (event.type == EventType::kStoreCreated)) {
      throw Error(Code::kBadRequest, "a log has one store.created event, at position 1");
    }
    ledger.stage(std::move(event));
    if (count % kEventsPerCommit == 0) commit();
  });
  if (ledger.head().position == 0) throw Error(Code::kBadRequest, name + ": no events found");
  if (const auto loss = holes.first_loss()) {
    throw Error(Code::kBadRequest, fmt::format("{}:{}: position {} does not follow position {}", name,
                                               records_after_holes[loss->after], loss->after, loss->before));
  }
  commit();
  return count;
}

}  // namespace trainledger::engine
