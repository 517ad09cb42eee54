cmake_minimum_required(VERSION 3.22)
project(opstat VERSION 0.1.0 DESCRIPTION "Hardware counters per op for ML inference" LANGUAGES NONE)

# Another project, by FetchContent or add_subdirectory, gets the header alone: opstat::opstat.
if(NOT PROJECT_IS_TOP_LEVEL)
  add_subdirectory(include)
  return()
endif()
enable_language(C CXX)

option(OPSTAT_WERROR "Treat warnings as errors" OFF)
option(OPSTAT_EXTRAS "Build the examples, benchmarks and tests too" ON)
option(OPSTAT_UNITY "Compile each target as one unit; OFF is quicker after a small change" ON)
option(OPSTAT_FUZZ "Build the fuzzers; it needs Clang" OFF)
option(OPSTAT_RENDERDOC "Build the bridge for --gpu-capture; it needs RenderDoc's header" OFF)
set(OPSTAT_SANITIZE "" CACHE STRING "A list for -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/settings.cmake)
if(OPSTAT_PORTABLE)  # cmake/portable.cmake sets it, for scripts/wheel
  include(cmake/portable_dependencies.cmake)
else()
  include(cmake/dependencies.cmake)
endif()

# All that is installed. Each preloaded library adds itself.
add_custom_target(product)
add_dependencies(product opstat opstatd opstat-broker)

# Each folder is a target, and links only the folders that it may use.
foreach(folder include proto os cli profile collectors daemon client adapters adapters/renderdoc
    systemd packaging packaging/portable)
  add_subdirectory(${folder})
endforeach()

if(OPSTAT_EXTRAS)
  enable_testing()
  foreach(folder examples bench tests)
    add_subdirectory(${folder})
  endforeach()
endif()
