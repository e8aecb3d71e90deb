trainledger_library(model USES nlohmann_json::nlohmann_json fmt::fmt PkgConfig::re2)
target_link_libraries(model PRIVATE simdjson::simdjson)
