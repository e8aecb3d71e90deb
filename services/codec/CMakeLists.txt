trainledger_library(codec USES kinds)
