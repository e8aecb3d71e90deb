trainledger_library(engine USES reduce search storage simdjson::simdjson spdlog::spdlog Threads::Threads)
