trainledger_library(render USES codec PkgConfig::yaml)
trainledger_embed(render runtimes deploy/runtimes/*.yaml)
trainledger_embed(render schemas services/render/manifests.schema)
