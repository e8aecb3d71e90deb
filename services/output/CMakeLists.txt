trainledger_library(output USES render Boost::headers)
trainledger_embed(output failure_patterns services/output/failure-patterns.yaml)
# Every byte that a job prints goes through here.
target_compile_options(output PRIVATE $<$<CONFIG:Release>:-O3>)
