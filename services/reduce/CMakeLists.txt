trainledger_library(reduce USES model render)
trainledger_embed(reduce failure_patterns services/reduce/failure-patterns.yaml)
