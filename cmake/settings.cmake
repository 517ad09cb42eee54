# How everything is compiled.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# gRPC needs NDEBUG to match its own build.
set(CMAKE_C_FLAGS_SANITIZE "-Og -DNDEBUG")
set(CMAKE_CXX_FLAGS_SANITIZE "-Og -DNDEBUG")
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion)
add_link_options(LINKER:--as-needed)
if(OPSTAT_WERROR)
  add_compile_options(-Werror)
endif()

function(opstat_sanitize target)
  if(OPSTAT_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${OPSTAT_SANITIZE} -fno-sanitize-recover=all -g1)
    target_link_options(${target} PUBLIC -fsanitize=${OPSTAT_SANITIZE})
  endif()
endfunction()

# Compiles a target's sources as one unit, in about half the time; so their private names must
# differ. Clang's analyzer looks into the included files only if the unit has this word in its name.
function(opstat_unify target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${OPSTAT_UNITY} UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP UnifiedSource)
endfunction()

# opstat_library(NAME SOURCES ... USES ...), and the same for a program.
function(opstat_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARG_USES})
  opstat_sanitize(${name})
  opstat_unify(${name} ${ARG_SOURCES})
endfunction()

function(opstat_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_USES})
  target_compile_definitions(${name} PRIVATE OPSTAT_RELEASE="${PROJECT_VERSION}")
  opstat_sanitize(${name})
  opstat_unify(${name} ${ARG_SOURCES})
endfunction()
