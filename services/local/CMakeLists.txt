trainledger_library(local USES engine output system)
add_dependencies(local loopback)
set(loopback ${PROJECT_BINARY_DIR}/services/preload/libloopback.so)
set_source_files_properties(preload.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON OBJECT_DEPENDS ${loopback}
                                                  COMPILE_DEFINITIONS LOOPBACK_LIBRARY="${loopback}")
trainledger_embed(local site_customization services/local/sitecustomize.py)
