trainledger_library(local USES engine output code)
add_dependencies(local loopback copy_on_write katib)
set(preload ${PROJECT_BINARY_DIR}/services/preload)
set_source_files_properties(preload.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                  OBJECT_DEPENDS "${preload}/libloopback.so;${preload}/libcopy_on_write.so;${preload}/libkatib.so"
                                                  COMPILE_DEFINITIONS PRELOAD_DIRECTORY="${preload}")
trainledger_embed(local site_customization services/local/sitecustomize.py)
