trainledger_library(render USES model PkgConfig::yaml)
trainledger_embed(render runtimes deploy/runtimes/*.yaml)
trainledger_embed(render schemas services/render/manifests.schema)
