trainledger_library(output USES render)
trainledger_embed(output failure_patterns services/output/failure-patterns.yaml)
