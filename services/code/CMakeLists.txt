trainledger_library(code USES system PkgConfig::git PkgConfig::zstd)
