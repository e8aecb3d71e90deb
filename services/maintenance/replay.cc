#include "services/maintenance/replay.h"

#include <fmt/core.h>

#include "services/codec/codec.h"
#include "services/codec/export_lines.h"
#include "services/codec/observations.h"
#include "services/codec/trees.h"
#include "services/engine/engine.h"
#include "services/maintenance/records.h"
#include "services/model/error.h"
#include "services/reduce/study_reduce.h"
#include "services/reduce/study_summary.h"
#include "services/reduce/summary.h"
#include "storage/sqlite/memory_store.h"

namespace trainledger::maintenance {
namespace {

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
  engine::VirtualClock clock_{1};
  engine::Engine engine_{
      store_, clock_, nullptr, {.origin = "replay", .orphans = {.objects = 1'000'000, .warnings = 1'000'000}}};
};

}  // namespace

std::string replay(std::istream& input, const std::string& name, Position until) {
  std::map<std::string, reduce::Job> jobs;
  std::map<std::string, reduce::Study> studies;
  std::map<std::string, std::map<int64_t, Trial>> trials;
  const auto fold = [&](const Event& event) {
    if (event.position <= until && belongs_to_study(event)) {
      for (Trial& trial : reduce::reduce(studies[event.stream], event).trials)
        std::swap(trials[event.stream][trial.number], trial);
    }
    if (event.position <= until && belongs_to_job(event)) reduce::reduce(jobs[event.stream], event);
    return true;
  };
  std::optional<WatchReplay> watch;
  storage::Head head;
  for_each_record(input, name, [&](simdjson::dom::element record) {
    if (head.position == 0 && !watch && record["position"].error() != simdjson::SUCCESS) watch.emplace();
    if (watch) return watch->add(tree_of(record));
    const Event event = codec::event_in_line(record);
    require_order(head, event, /*gapless=*/false);
    head = {event.position, event.time};
    fold(event);
  });
  if (!watch && head.position == 0) throw Error(Code::kBadRequest, name + ": no events found");
  if (watch) storage::scan(watch->log(), "", 0, fold);

  std::map<std::pair<Millis, Position>, std::string> views;
  for (const auto& [stream, job] : jobs) {
    if (!job.object.is_null()) views[{job.created_at, job.first_position}] = codec::encode(reduce::summary_of(job));
  }
  std::map<std::pair<Millis, Position>, std::string> study_views;
  for (const auto& [stream, study] : studies) {
    if (study.object.is_null()) continue;
    Json view = codec::to_tree(reduce::summary_of(study));
    view["trials"] = Json::array();
    for (const auto& [number, trial] : trials[stream])
      view["trials"].push_back(codec::to_tree(reduce::summary_of(trial, study.spec)));
    study_views[{study.created_at, study.first_position}] = dump(view);
  }
  const auto list = [](const auto& ordered) {
    std::string items;
    for (const auto& [order, view] : ordered) items.append(items.empty() ? "" : ",").append(view);
    return items;
  };
  return fmt::format(R"({{"jobs":[{}],"studies":[{}]}})", list(views), list(study_views));
}

}  // namespace trainledger::maintenance
