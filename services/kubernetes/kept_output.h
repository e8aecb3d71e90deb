#pragma once

#include "services/engine/platform.h"
#include "storage/store.h"

// Pods' output as the store keeps it.
namespace trainledger::kubernetes {

// Masked, and each with its time.
std::string stored_form(const TimedLines& lines);
TimedLines lines_in(std::string_view stored);

// Whether the cursor is one of `read_kept_output`.
inline bool is_of_kept_output(std::string_view cursor) { return cursor.starts_with('@'); }

// Nothing if the store has none of this container's output. The cursor may also be one of the API server's log.
std::optional<engine::OutputChunk> read_kept_output(const storage::Store& store, const engine::OutputRequest& request);

}  // namespace trainledger::kubernetes
