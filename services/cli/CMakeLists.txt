file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(trainledger ${sources})
target_link_libraries(trainledger PRIVATE api kubernetes local CLI11::CLI11)
set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS TRAINLEDGER_VERSION="${PROJECT_VERSION}")
