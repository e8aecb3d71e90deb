cmake_minimum_required(VERSION 3.22)
project(trainledger VERSION 0.1.0 LANGUAGES C CXX)

option(TRAINLEDGER_TESTS "Build the unit tests and benchmarks" OFF)
option(TRAINLEDGER_WERROR "Treat compiler warnings as errors" OFF)
option(TRAINLEDGER_FUZZ "Build the fuzz targets; needs Clang" OFF)
option(CMAKE_UNITY_BUILD "Compile several sources at once, which spares most of the time that templates take" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(TRAINLEDGER_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

include(cmake/toolchain.cmake)
include(cmake/library.cmake)

find_package(CLI11 REQUIRED)
find_package(cpprestsdk REQUIRED)
find_package(Boost REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(git REQUIRED IMPORTED_TARGET libgit2)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

foreach(folder services/model services/json services/kinds services/codec services/render services/reduce services/output
               services/search storage services/projections services/engine services/maintenance services/system
               services/code services/preload services/local services/kubernetes services/telemetry api services/server
               services/cli)
  add_subdirectory(${folder})
endforeach()

if(TRAINLEDGER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/package.cmake)
