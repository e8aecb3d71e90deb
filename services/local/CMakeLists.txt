trainledger_library(local USES engine system)
