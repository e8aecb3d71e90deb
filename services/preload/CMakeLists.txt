# Loaded into other people's processes, so they are never instrumented. The local backend carries them as bytes.
foreach(name loopback copy_on_write katib)
  add_library(${name} MODULE ${name}.cc)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -fno-sanitize=all -fno-exceptions)
  target_link_options(${name} PRIVATE -fno-sanitize=all -nostdlib LINKER:--strip-all)
  target_link_libraries(${name} PRIVATE c)
endforeach()
