trainledger_library(system USES model cpprestsdk::cpprest OpenSSL::SSL OpenSSL::Crypto spdlog::spdlog Threads::Threads)
