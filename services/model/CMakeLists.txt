trainledger_library(model USES nlohmann_json::nlohmann_json fmt::fmt PkgConfig::re2)
