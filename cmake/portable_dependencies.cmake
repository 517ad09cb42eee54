# What dependencies.cmake finds, for a build that needs only glibc 2.28 of the system.
#
# All C++ is linked statically, because an old system's libstdc++ is too old and manylinux allows no
# newer one. A few C libraries are shared, and installed in lib/opstat/bundled: the LGPL ones, so
# that a user can replace them, those that they load, and Zydis, of which Debian has no static build.
set(debian ${OPSTAT_PORTABLE}/debian)
set(archives ${debian}/usr/lib/x86_64-linux-gnu)
set(shared ${OPSTAT_PORTABLE}/shared/lib)
set(sources ${debian}/src)
find_package(Threads REQUIRED)

# These come before the compiler's own kernel headers, which are of Linux 4.18.
include_directories(SYSTEM ${debian}/usr/include ${debian}/usr/include/x86_64-linux-gnu)
add_compile_options("SHELL:-include ${PROJECT_SOURCE_DIR}/packaging/portable/newer_glibc.h")
string(APPEND CMAKE_EXE_LINKER_FLAGS " -static-libstdc++ -static-libgcc -Wl,--gc-sections,-rpath-link,${shared}")
string(APPEND CMAKE_MODULE_LINKER_FLAGS " -static-libgcc")
# The static libraries depend on each other in ways that CMake does not know.
set(CMAKE_CXX_LINK_EXECUTABLE
  "<CMAKE_CXX_COMPILER> <FLAGS> <LINK_FLAGS> <OBJECTS> -o <TARGET> -Wl,--start-group <LINK_LIBRARIES> -Wl,--end-group")

# An RPATH, unlike a RUNPATH, comes before the user's LD_LIBRARY_PATH.
string(APPEND CMAKE_EXE_LINKER_FLAGS " -Wl,--disable-new-dtags")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
string(APPEND CMAKE_EXE_LINKER_FLAGS [[ -Wl,-rpath,'$ORIGIN/../lib/opstat/bundled']])
set(bundled ${PROJECT_BINARY_DIR}/lib/opstat/bundled)
file(MAKE_DIRECTORY ${bundled})
foreach(library ${shared}/libdw.so.1 ${shared}/libelf.so.1 ${shared}/libsystemd.so.0 ${shared}/libcap.so.2
    ${shared}/libzstd.so.1 ${shared}/liblzma.so.5 ${shared}/libbz2.so.1.0 ${shared}/libz.so.1
    ${archives}/libZydis.so.4.0)
  cmake_path(GET library FILENAME name)
  file(COPY_FILE ${library} ${bundled}/${name} ONLY_IF_DIFFERENT)
endforeach()
install(DIRECTORY ${bundled} DESTINATION lib/opstat)

# The target that pkg-config would have made.
function(portable_package name)
  add_library(PkgConfig::${name} INTERFACE IMPORTED)
  target_link_libraries(PkgConfig::${name} INTERFACE ${ARGN} newer_glibc Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

# For a C++ library of which Debian has no static build.
function(portable_package_from_source name)
  add_library(bundled_${name} STATIC ${ARGN})
  target_compile_options(bundled_${name} PRIVATE -w -fstack-protector-strong -fstack-clash-protection)
  portable_package(${name} bundled_${name})
endfunction()

portable_package(libdw ${bundled}/libdw.so.1)
portable_package(libelf ${bundled}/libelf.so.1)
portable_package(libsystemd ${bundled}/libsystemd.so.0)
portable_package(libcap ${bundled}/libcap.so.2)
portable_package(libzstd ${bundled}/libzstd.so.1)
set(ZYDIS_LIBRARY ${bundled}/libZydis.so.4.0)

set(PFM_LIBRARY ${archives}/libpfm.a)
portable_package(libutf8proc ${archives}/libutf8proc.a)
portable_package(ncursesw ${archives}/libncursesw.a ${archives}/libtinfo.a)
portable_package(openssl ${archives}/libssl.a ${archives}/libcrypto.a)
portable_package(protobuf ${archives}/libprotobuf.a ${bundled}/libz.so.1)
portable_package(tomlplusplus)

file(GLOB grpc_parts ${archives}/libabsl_*.a)
foreach(part grpc++ grpc gpr upb address_sorting re2 cares)
  list(APPEND grpc_parts ${archives}/lib${part}.a)
endforeach()
portable_package(grpc ${grpc_parts} PkgConfig::openssl PkgConfig::protobuf rt)
set(GRPC_REFLECTION_LIBRARY ${archives}/libgrpc++_reflection.a)
file(STRINGS ${archives}/pkgconfig/grpc++.pc grpc_VERSION REGEX "^Version: ")
string(REPLACE "Version: " "" grpc_VERSION ${grpc_VERSION})
set(PROTOC ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=${archives} ${debian}/usr/bin/protoc)
set(GRPC_CPP_PLUGIN ${debian}/usr/bin/grpc_cpp_plugin)

portable_package_from_source(fmt ${sources}/fmtlib/src/format.cc)
target_include_directories(bundled_fmt SYSTEM PUBLIC ${sources}/fmtlib/include)

portable_package_from_source(spdlog ${sources}/spdlog/src/spdlog.cpp ${sources}/spdlog/src/stdout_sinks.cpp
  ${sources}/spdlog/src/color_sinks.cpp ${sources}/spdlog/src/async.cpp)
target_include_directories(bundled_spdlog SYSTEM PUBLIC ${sources}/spdlog/include)
target_compile_definitions(bundled_spdlog PUBLIC SPDLOG_COMPILED_LIB SPDLOG_FMT_EXTERNAL)
target_link_libraries(bundled_spdlog PUBLIC PkgConfig::fmt)

file(GLOB_RECURSE prometheus ${sources}/prometheus-cpp/core/src/*.cc ${sources}/prometheus-cpp/pull/src/*.cc)
portable_package_from_source(prometheus-cpp-pull ${prometheus} ${sources}/civetweb/src/CivetServer.cpp
  ${sources}/civetweb/src/civetweb.c)
target_include_directories(bundled_prometheus-cpp-pull PRIVATE ${sources}/civetweb/include)
target_compile_definitions(bundled_prometheus-cpp-pull PRIVATE HAVE_ZLIB USE_IPV6 NO_SSL NO_CGI NO_FILES
  NO_CACHING SOCKET_TIMEOUT_QUANTUM=200)
target_link_libraries(bundled_prometheus-cpp-pull PUBLIC ${bundled}/libz.so.1)
set_source_files_properties(${sources}/civetweb/src/civetweb.c PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(bundled_spdlog bundled_prometheus-cpp-pull PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
