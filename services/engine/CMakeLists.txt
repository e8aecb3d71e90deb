trainledger_library(engine USES reduce storage spdlog::spdlog Threads::Threads)
