trainledger_library(api USES engine telemetry system Boost::headers)
trainledger_embed(api openapi api/openapi.yaml)
trainledger_embed(api web_page api/web/*)
