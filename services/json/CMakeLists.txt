trainledger_library(json USES model nlohmann_json::nlohmann_json simdjson::simdjson)
