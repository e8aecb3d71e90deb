#include "api/csv.h"

#include "services/model/strings.h"

namespace trainledger::api {
namespace {

std::string cell_of(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : dump(value);
  std::string cell = text(value);
  if (!cell.empty() && contains("=+-@\t\r", cell.substr(0, 1)) && !parse_number(cell)) cell.insert(0, "'");
  return cell.find_first_of(",\"\r\n") == std::string::npos ? cell : "\"" + replace_all(cell, "\"", "\"\"") + "\"";
}

}  // namespace

Response csv_response(const std::vector<std::vector<Json>>& rows, const std::string& file_name) {
  std::string body;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) body.append(i == 0 ? "" : ",").append(cell_of(row[i]));
    body += "\r\n";
  }
  return {.body = std::move(body),
          .content_type = "text/csv; charset=utf-8",
          .headers = {{"Content-Disposition", "attachment; filename=\"" + file_name + "\""}}};
}

}  // namespace trainledger::api
