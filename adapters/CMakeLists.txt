# The libraries that `opstat run` preloads. They are never sanitized and need no libstdc++, since they
# go into programs that bring their own.
add_library(opstat-adapters MODULE preload.cpp pytorch/pytorch.cpp)
add_library(opstat-callgrind MODULE callgrind/hook.cpp)

foreach(library opstat-adapters opstat-callgrind)
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${library} PRIVATE opstat_header ${CMAKE_DL_LIBS})
  target_compile_options(${library} PRIVATE -O2 -fno-exceptions -fno-rtti)
  target_link_options(${library} PRIVATE LINKER:--no-undefined LINKER:-z,now)
  set_target_properties(${library} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/opstat)
  install(TARGETS ${library} DESTINATION lib/opstat)
endforeach()
