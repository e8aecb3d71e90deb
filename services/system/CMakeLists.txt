trainledger_library(system USES json cpprestsdk::cpprest Boost::headers OpenSSL::SSL OpenSSL::Crypto spdlog::spdlog
                    Threads::Threads PkgConfig::nghttp2)
set_source_files_properties(http_client.cc socket_client.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
