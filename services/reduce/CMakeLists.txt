trainledger_library(reduce USES model render)
trainledger_forbid_json(reduce)
