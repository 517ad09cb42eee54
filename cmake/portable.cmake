# Builds for any x86-64 Linux with glibc 2.28, with what scripts/install-wheel-tools installs.
cmake_path(SET OPSTAT_PORTABLE NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.cache/wheel)
set(CMAKE_C_COMPILER ${OPSTAT_PORTABLE}/compiler/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${OPSTAT_PORTABLE}/compiler/bin/x86_64-conda-linux-gnu-g++)
