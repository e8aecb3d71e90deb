#pragma once

#include "services/model/event.h"

namespace trainledger::codec {

enum class StreamKind { kStore, kJob, kStudy };

// Throws if the type or version is one that only a newer release knows.
StreamKind stream_kind_of(std::string_view type, int64_t version = kEventVersion);

LogRecord encode_event(const Event& event);
// The body of a job's or study's event that does not fit its type is `Unreadable`; that of another throws.
Event decode_event(const LogRecord& record);

// As one line of an export, without its line feed. export_lines.h reads it.
std::string export_line(const LogRecord& record);

}  // namespace trainledger::codec
