trainledger_library(projections USES reduce storage)
