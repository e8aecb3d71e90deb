#include "api/timeline.h"

#include <spdlog/spdlog.h>
#include "services/engine/history.h"
#include "services/json/reading.h"

namespace trainledger::api {

Response timeline_response(const storage::Store& store, const storage::JobRow& of, Position until) {
  const auto read = is_study_kind(of.kind) ? engine::history_of<storage::TimelineRow, reduce::Study>
                                           : engine::history_of<storage::TimelineRow, reduce::Job>;
  auto rows = read(store, of.stream, until, /*uses_snapshot=*/true);
  if (!std::ranges::all_of(rows, is_json, &storage::TimelineRow::entries)) {
    spdlog::warn("a stored row of {} is damaged, and is read from the log instead; run `trainledger verify`",
                 of.stream);
    rows = read(store, of.stream, until, /*uses_snapshot=*/false);
  }
  Json items = Json::array();
  for (const auto& row : rows) {
    for (Json& item : parse_json(row.entries, "a stored timeline")) {
      item["position"] = row.position;
      items.push_back(std::move(item));
    }
  }
  return json_response({{"items", std::move(items)}});
}

}  // namespace trainledger::api
