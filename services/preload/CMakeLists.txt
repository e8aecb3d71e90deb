# Loaded into other people's processes, so it is never instrumented. The local backend carries it as bytes.
add_library(loopback MODULE loopback.cc)
set_target_properties(loopback PROPERTIES UNITY_BUILD OFF)
target_compile_options(loopback PRIVATE -fno-sanitize=all -fno-exceptions)
target_link_options(loopback PRIVATE -fno-sanitize=all -nostdlib LINKER:--strip-all)
target_link_libraries(loopback PRIVATE c)
