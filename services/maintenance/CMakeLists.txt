trainledger_library(maintenance USES engine)
