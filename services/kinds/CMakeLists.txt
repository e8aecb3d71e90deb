trainledger_library(kinds USES model)
