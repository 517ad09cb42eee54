# Only scripts/wheel builds these. In any other build they tell clang-tidy how.
add_executable(opstat-launcher EXCLUDE_FROM_ALL launcher.c)
target_compile_definitions(opstat-launcher PRIVATE OPSTAT_RELEASE="${PROJECT_VERSION}")
set_target_properties(opstat-launcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_library(newer_glibc STATIC EXCLUDE_FROM_ALL newer_glibc.c)
