# Never sanitized: shadow memory would add faults of its own. tests/system/test_toolchains.py runs
# sanitized builds of them, and checks their calls.
add_executable(scenarios scenario.cpp adapting.cpp comparing.cpp cpu_time.cpp faults.cpp generating.cpp
  hostile.cpp instructions.cpp lifecycle.cpp inferences.cpp misses.cpp misuse.cpp sampling.cpp
  scale.cpp servers.cpp serving.cpp simulated.cpp troubled.cpp)
target_compile_options(scenarios PRIVATE -O2)
target_link_options(scenarios PRIVATE LINKER:-z,now)
add_executable(scenarios-unoptimised scenario.cpp instructions.cpp)
target_compile_options(scenarios-unoptimised PRIVATE -O0)
add_executable(every-function every_function.c plugin.c)
add_executable(host host.c)
add_executable(refusing refusing.c)
add_executable(small small.c)
add_library(plugin MODULE plugin.c)
add_executable(teams teams.c)
add_library(teams-library MODULE teams.c)
set_target_properties(teams-library PROPERTIES OUTPUT_NAME teams)
add_executable(counted-team counted_team.c)
foreach(target teams teams-library counted-team)
  target_compile_options(${target} PRIVATE -fopenmp)
  target_link_options(${target} PRIVATE -fopenmp)
endforeach()
add_executable(bounded bounded.cpp)
target_compile_options(bounded PRIVATE -O2 -fno-tree-vectorize -ffp-contract=fast
  $<$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>:-march=native>)
add_executable(hot-code hot_code.cpp)
add_library(hot-code-library MODULE hot_code.cpp)
foreach(target hot-code hot-code-library)
  target_compile_options(${target} PRIVATE -g -O1)
endforeach()
foreach(target scenarios scenarios-unoptimised every-function host refusing small plugin teams teams-library
    counted-team bounded hot-code hot-code-library)
  target_link_libraries(${target} PRIVATE opstat_header ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
endforeach()
