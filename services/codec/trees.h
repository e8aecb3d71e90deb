#pragma once

#include "services/codec/codec.h"
#include "services/json/json.h"

namespace trainledger::codec {

template <Record T>
Json to_tree(const T& record) {
  return parse_json(encode(record), "a record");
}

}  // namespace trainledger::codec
