trainledger_library(model USES fmt::fmt PkgConfig::re2)
trainledger_forbid_json(model)
