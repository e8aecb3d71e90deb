#pragma once

#include "storage/history_rows.h"
#include "storage/sql/connection.h"

namespace trainledger::storage::sql {

// From all of its table's columns.
template <class HistoryRow>
HistoryRow history_row(const std::string& stream, const Row& given) {
  HistoryRow row{stream, given.integer(1)};
  int column = 2;
  HistoryRow::columns(row, [&]<class T>(const char* /*name*/, T& value, Keeping = {}) {
    if constexpr (std::is_integral_v<T>) {
      value = given.integer(column++);
    } else {
      value = given.view(column++);
    }
  });
  return row;
}

// For all of its table's columns, with the stream by its UID.
template <class HistoryRow>
std::vector<Value> values_of(const HistoryRow& row) {
  std::vector<Value> values = {row.stream, row.position};
  HistoryRow::columns(row, [&]<class T>(const char* /*name*/, const T& value, Keeping keeping = Keeping::kPlain) {
    if constexpr (std::is_integral_v<T>) {
      values.emplace_back(value);
    } else {
      values.push_back(keeping == Keeping::kPacked ? Value(Packed{value}) : Value(value));
    }
  });
  return values;
}

}  // namespace trainledger::storage::sql
