find_package(benchmark REQUIRED)
find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC local maintenance)

file(GLOB tests CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${tests})
target_link_libraries(unit_tests PRIVATE test_support api kubernetes GTest::gmock rapidcheck)
# Optimising test bodies costs more time than it saves.
target_compile_options(unit_tests PRIVATE -O0)
include(GoogleTest)
gtest_discover_tests(unit_tests WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST)

add_test(NAME Core.UsesNoClockRandomnessOrIo
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-purity $<TARGET_FILE:model> $<TARGET_FILE:json>
                 $<TARGET_FILE:kinds> $<TARGET_FILE:codec> $<TARGET_FILE:render> $<TARGET_FILE:reduce>
                 $<TARGET_FILE:output> $<TARGET_FILE:search>)
add_test(NAME Core.PurityCheckFindsIo COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-purity $<TARGET_FILE:system>)
set_tests_properties(Core.PurityCheckFindsIo PROPERTIES PASS_REGULAR_EXPRESSION "is not pure")

file(GLOB benchmarks CONFIGURE_DEPENDS bench/*.cc)
add_executable(benchmarks ${benchmarks})
target_link_libraries(benchmarks PRIVATE test_support benchmark::benchmark_main Boost::headers)
add_dependencies(benchmarks trainledger)

file(GLOB search_driver CONFIGURE_DEPENDS bench/search/*.cc)
add_executable(search_driver ${search_driver})
target_link_libraries(search_driver PRIVATE search json)

file(GLOB simulation CONFIGURE_DEPENDS simulation/*.cc)
add_executable(simulate ${simulation})
target_link_libraries(simulate PRIVATE test_support)
add_test(NAME Simulation.KeepsThePromiseAndMatchesTheOracle
         COMMAND simulate oracle ${CMAKE_CURRENT_SOURCE_DIR}/simulation/oracle.txt 500)
add_test(NAME Simulation.KeepsThePromiseWithPacedReports COMMAND simulate seeds 3001 200)
add_test(NAME Simulation.KeepsThePromiseWithRecovery COMMAND simulate seeds 1000001 400)
# Seeds that once failed.
foreach(seed 720 91096 50820 68491 57289 79778 65944 1001168 1002147 1003030 1005536
             1010789 1011708 1013927 1017970)
  add_test(NAME Simulation.KeepsThePromiseInSeed${seed} COMMAND simulate seeds ${seed} 1)
endforeach()
add_test(NAME Simulation.NothingGrowsWithALongStudy COMMAND simulate study 1200)

file(GLOB recovery CONFIGURE_DEPENDS recovery/*.cc)
add_executable(goodput ${recovery})
target_link_libraries(goodput PRIVATE test_support)
add_test(NAME Recovery.KeepsAJobTrainingThroughTwoMonthsOfFaults COMMAND goodput made-up 1 0.978)
add_test(NAME Recovery.RaisesNoFalseAlarmInAYear COMMAND goodput healthy 1 1)

if(TRAINLEDGER_FUZZ)
  add_executable(fuzz fuzz/fuzz.cc)
  target_link_libraries(fuzz PRIVATE maintenance output)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  # Only compiled, so that it keeps up with the code that it calls.
  add_library(fuzz_targets OBJECT fuzz/fuzz.cc)
  target_link_libraries(fuzz_targets PRIVATE maintenance output)
endif()
