#pragma once

#include "services/engine/platform.h"
#include "services/kubernetes/client.h"

namespace trainledger::kubernetes {

struct LogQuery {
  std::string ns;
  std::string pod;
  std::string container;
  std::string cursor;          // From the last page; empty to begin.
  std::optional<size_t> tail;  // Only to begin.
  bool previous = false;       // Of the run before the container's last restart.
  bool finished = false;       // Else a last partial line is held back.
  std::string token;           // The caller's; empty for our own.
};

struct LogPage {
  TimedLines lines;
  std::string cursor;
  bool more = false;

  std::string text() const;
};

// The lines after the cursor, through the API server. Nothing if the pod or its output is not there.
// The API can only start at a whole second, so the cursor is the last line's time and how many lines had that time.
std::optional<LogPage> read_pod_log(Client& client, const LogQuery& query, const std::stop_token& stop = {});

}  // namespace trainledger::kubernetes
