trainledger_library(api USES engine telemetry code Boost::headers)
trainledger_embed(api openapi api/openapi.yaml)
trainledger_embed(api web_page api/web/*)
set_source_files_properties(http_server.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
