trainledger_library(api USES engine telemetry system Boost::headers)
trainledger_embed(api openapi api/openapi.yaml)
