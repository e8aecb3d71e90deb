trainledger_library(kubernetes USES engine output system)
