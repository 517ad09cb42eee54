# The distribution's libraries; scripts/lib/packages.sh names their packages. pkg-config finds the
# compiled ones, because gRPC's CMake files cannot be used from a sysroot.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(library fmt spdlog protobuf libutf8proc libsystemd libcap libdw libelf libzstd openssl
    tomlplusplus prometheus-cpp-pull ncursesw)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
find_library(GRPC_REFLECTION_LIBRARY grpc++_reflection HINTS ${grpc_LIBRARY_DIRS} REQUIRED)
find_library(PFM_LIBRARY pfm REQUIRED)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_library(ZYDIS_LIBRARY Zydis REQUIRED)
endif()

foreach(header absl/container/inlined_vector.h tl/expected.hpp CLI/CLI.hpp nlohmann/json.hpp
    valgrind/callgrind.h)
  string(MAKE_C_IDENTIFIER ${header} name)
  find_path(FOLDER_OF_${name} ${header} REQUIRED)
  include_directories(SYSTEM ${FOLDER_OF_${name}})
endforeach()

find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)
