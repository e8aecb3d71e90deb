trainledger_library(engine USES projections search spdlog::spdlog Threads::Threads)
