trainledger_library(output USES render Boost::headers)
trainledger_embed(output failure_patterns services/output/failure-patterns.yaml)
