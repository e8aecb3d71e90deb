trainledger_library(telemetry USES engine PkgConfig::prometheus)
