trainledger_library(server USES api kubernetes local maintenance)
