trainledger_library(telemetry USES engine output PkgConfig::prometheus)
