trainledger_library(codec USES kinds simdjson::simdjson)
