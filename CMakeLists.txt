cmake_minimum_required(VERSION 3.22)
project(opstat VERSION 0.1.0 LANGUAGES C CXX)

option(OPSTAT_WERROR "Treat warnings as errors" OFF)
option(OPSTAT_EXTRAS "Build the examples, benchmarks and tests too" ON)
option(OPSTAT_UNITY "Compile each target as one unit; OFF is quicker after a small change" ON)
set(OPSTAT_SANITIZE "" CACHE STRING "A list for -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/settings.cmake)
include(cmake/dependencies.cmake)

# Each folder is a target, and links only the folders that it may use.
foreach(folder include proto os profile collectors daemon client adapters systemd)
  add_subdirectory(${folder})
endforeach()

if(OPSTAT_EXTRAS)
  enable_testing()
  foreach(folder examples bench tests)
    add_subdirectory(${folder})
  endforeach()
endif()
