file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(trainledger ${sources})
target_link_libraries(trainledger PRIVATE server CLI11::CLI11 OpenSSL::Crypto)
target_compile_definitions(trainledger PRIVATE TRAINLEDGER_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to compile, so it is compiled once for each core.
set_target_properties(trainledger PROPERTIES UNITY_BUILD_BATCH_SIZE 24)
