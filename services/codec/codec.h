#pragma once

#include <string>
#include "services/model/record.h"

// Records as JSON text, and back.
namespace trainledger::codec {

// Both are instantiated beside the reader and the writer, for the records that need them.
template <Record T>
std::string encode(const T& record);

// Throws a BadRequest that names the field that does not fit. A key of the record itself that is `skipped` keeps its
// default.
template <Record T>
T decode(std::string_view input, std::string_view skipped = "");

}  // namespace trainledger::codec
