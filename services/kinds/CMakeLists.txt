trainledger_library(kinds USES json)
