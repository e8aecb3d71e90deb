trainledger_library(kubernetes USES engine system)
