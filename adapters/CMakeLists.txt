# The library that `opstat run` preloads. It is never sanitized and needs no libstdc++, since it goes
# into programs that bring their own.
add_library(opstat-adapters MODULE preload.cpp pytorch/pytorch.cpp)
target_include_directories(opstat-adapters PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(opstat-adapters PRIVATE opstat_header ${CMAKE_DL_LIBS})
target_compile_options(opstat-adapters PRIVATE -O2 -fno-exceptions -fno-rtti)
target_link_options(opstat-adapters PRIVATE LINKER:--no-undefined)
set_target_properties(opstat-adapters PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/opstat)
install(TARGETS opstat-adapters DESTINATION lib/opstat)
