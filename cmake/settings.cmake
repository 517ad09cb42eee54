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
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-sign-conversion>)
add_link_options(LINKER:--as-needed)
if(OPSTAT_WERROR)
  add_compile_options(-Werror)
endif()

function(opstat_harden target)
  target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
  if(OPSTAT_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${OPSTAT_SANITIZE} -fno-sanitize-recover=all -g1)
    target_link_options(${target} PUBLIC -fsanitize=${OPSTAT_SANITIZE})
    target_compile_definitions(${target} PRIVATE OPSTAT_DEBUG_CHECKS)
  else()
    # The daemon parses what any user sends it. The header and the adapters do without.
    target_compile_options(${target} PRIVATE -fstack-protector-strong -fstack-clash-protection)
    # GCC would build small structs in vector registers, by way of the stack, which stalls hot loops.
    target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize)
    target_link_options(${target} PRIVATE LINKER:-z,relro,-z,now)
  endif()
endfunction()

# For code that no hot path runs, and that takes long to compile.
function(opstat_glue target)
  target_compile_options(${target} PRIVATE $<IF:$<CONFIG:Sanitize,Debug>,-O0,-O1>)
endfunction()

# The program writes its own page, and so there is none from a cross-build.
function(opstat_install_manual program section)
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  set(page ${CMAKE_CURRENT_BINARY_DIR}/${program}.${section}.gz)
  install(CODE "execute_process(COMMAND [[$<TARGET_FILE:${program}>]] --manual ${section} COMMAND gzip -9n
                                OUTPUT_FILE [[${page}]] COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()

# Compiles a target's sources as one unit, in about half the time; so their private names must
# differ. Clang's analyzer looks into the included files only if the unit has this word in its name.
function(opstat_unify target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${OPSTAT_UNITY} UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP UnifiedSource)
endfunction()

# A target can include only the headers in the folders of its own sources, the further HEADERS that it
# names, and those of the targets that it uses. Each has a folder of links to its own for that.
function(opstat_share_headers target scope sources headers)
  file(RELATIVE_PATH here ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  if(here MATCHES "^(tests|bench)")
    target_include_directories(${target} ${scope} ${PROJECT_SOURCE_DIR})
    return()
  endif()
  list(FILTER sources EXCLUDE REGEX "^/")  # generated ones
  list(TRANSFORM sources REPLACE "[^/]+$" "*.h")
  list(REMOVE_DUPLICATES sources)
  if(sources)
    file(GLOB beside CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${sources})
  endif()
  set(links ${PROJECT_BINARY_DIR}/headers/${target})
  file(REMOVE_RECURSE ${links})
  file(MAKE_DIRECTORY ${links})
  foreach(header ${beside} ${headers})
    cmake_path(GET header PARENT_PATH folder)
    file(MAKE_DIRECTORY ${links}/${folder})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${header} ${links}/${header} SYMBOLIC)
  endforeach()
  target_include_directories(${target} ${scope} ${links})
endfunction()

# opstat_library(NAME SOURCES ... [HEADERS ...] USES ...), and the same for a program.
function(opstat_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;HEADERS;USES" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  opstat_share_headers(${name} PUBLIC "${ARG_SOURCES}" "${ARG_HEADERS}")
  target_link_libraries(${name} PUBLIC ${ARG_USES})
  if(OPSTAT_FUZZ)  # without tracing comparisons, which would slow down the tests of the same build
    target_compile_options(${name} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
  endif()
  opstat_harden(${name})
  opstat_unify(${name} ${ARG_SOURCES})
endfunction()

function(opstat_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;HEADERS;USES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  opstat_share_headers(${name} PRIVATE "${ARG_SOURCES}" "${ARG_HEADERS}")
  target_link_libraries(${name} PRIVATE ${ARG_USES})
  target_compile_definitions(${name} PRIVATE OPSTAT_RELEASE="${PROJECT_VERSION}")
  opstat_harden(${name})
  opstat_unify(${name} ${ARG_SOURCES})
endfunction()
