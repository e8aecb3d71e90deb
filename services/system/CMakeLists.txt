trainledger_library(system USES model cpprestsdk::cpprest OpenSSL::SSL OpenSSL::Crypto spdlog::spdlog Threads::Threads)
# Only cpprestsdk calls it, so the linker would leave it out; see trust_store.cc.
target_link_options(system INTERFACE LINKER:--undefined=SSL_CTX_set_default_verify_paths)
set_source_files_properties(http_client.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
