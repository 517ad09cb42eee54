add_subdirectory(programs)
add_subdirectory(fuzz)

# pip and tests/runtimes compile these. This target only tells clang-tidy how.
add_library(compiled-elsewhere OBJECT EXCLUDE_FROM_ALL ../python/opstat/markers.c
  runtimes/programs/decode.cpp runtimes/programs/embed.cpp runtimes/programs/pools.cpp
  runtimes/programs/convolve.cpp runtimes/programs/micro_profilers.cpp
  runtimes/programs/script.cpp runtimes/programs/tbb_tasks.cpp
  browser/steps.c compatibility/annotated.c
  compatibility/mixed.c)
target_compile_options(compiled-elsewhere PRIVATE -fopenmp -idirafter/usr/include/eigen3)
target_include_directories(compiled-elsewhere PRIVATE runtimes/programs/stand_in)
target_link_libraries(compiled-elsewhere PRIVATE opstat_header)
foreach(folder llama/include pytorch/include old-onnxruntime/include/onnxruntime/core/session)
  target_compile_options(compiled-elsewhere PRIVATE -idirafter${PROJECT_SOURCE_DIR}/.cache/runtimes/${folder})
endforeach()

find_package(Catch2 QUIET)
find_program(PYTEST NAMES pytest-3 pytest)
if(NOT Catch2_FOUND OR NOT PYTEST)
  message(STATUS "The tests are left out: they need Catch2 and pytest")
  return()
endif()

if(NOT TARGET Catch2::Catch2WithMain)
  file(CONFIGURE OUTPUT catch_main.cpp CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
  add_library(catch_main STATIC ${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp)
  target_compile_options(catch_main PRIVATE -O0)
  target_link_libraries(catch_main PUBLIC Catch2::Catch2)
  add_library(Catch2::Catch2WithMain ALIAS catch_main)
endif()

function(opstat_unit_tests name)
  opstat_program(${name} ${ARGN} Catch2::Catch2WithMain)
  # Optimising Catch2's macros takes longer than running them.
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

opstat_unit_tests(unit-tests
  SOURCES os/text_test.cpp client/table_test.cpp collectors/events_test.cpp collectors/machines_test.cpp
          include/registers_test.cpp profile/hardware_test.cpp profile/shape_range_test.cpp
          profile/aggregate_test.cpp profile/attribution_test.cpp profile/conservation_test.cpp
          profile/plain_calls_test.cpp profile/capture_test.cpp client/limit_change_test.cpp client/statistics_test.cpp
          client/capture_file_test.cpp client/tail_test.cpp client/quality_test.cpp
          client/floors_test.cpp
          client/doctor_test.cpp client/roofs_test.cpp client/exports_test.cpp
          client/metrics_test.cpp client/blocks_test.cpp collectors/sampling_test.cpp
          collectors/callgrind_test.cpp collectors/instructions_test.cpp
          profile/inferences_test.cpp profile/stand_ins_test.cpp daemon/pods_test.cpp
          profile/accounts_test.cpp daemon/viewers_test.cpp
  USES opstat_broker opstat_callgrind opstat_capture_file opstat_checks opstat_counting opstat_render
       opstat_roofs opstat_top)
opstat_unit_tests(ring-tests SOURCES daemon/ring_test.cpp USES opstat_markers)
set_tests_properties(ring-tests PROPERTIES LABELS threads)

# The real programs, driven from outside. The slow ones need what `scripts/test --all` installs.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
set(chosen -m "not release")
if(OPSTAT_SANITIZE)
  set(chosen -m "not release and not bulk")
endif()
foreach(suite ${suites})
  string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${suite})
  add_test(NAME ${name} COMMAND ${PYTEST} ${chosen} tests/${suite} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200
    ENVIRONMENT "OPSTAT_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
  if(NOT name MATCHES "^(system|compatibility)" OR name STREQUAL "system.toolchains")
    set_tests_properties(${name} PROPERTIES LABELS slow)
  endif()
endforeach()
