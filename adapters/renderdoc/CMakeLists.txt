# The bridge that `opstat run --gpu-capture` preloads. opstat looks for it when it runs, and so is
# the same program with the option and without.
set(folder ${PROJECT_BINARY_DIR}/lib/opstat)
if(NOT OPSTAT_RENDERDOC)
  file(REMOVE ${folder}/libopstat-renderdoc.so)  # from when the option was on
  return()
endif()

find_path(RENDERDOC_FOLDER renderdoc_app.h)
if(NOT RENDERDOC_FOLDER)
  message(FATAL_ERROR "OPSTAT_RENDERDOC needs renderdoc_app.h: install librenderdoc-dev, or name "
                      "its folder with -DRENDERDOC_FOLDER=")
endif()

# Like the other preloaded libraries, it is never sanitized and needs no libstdc++.
add_library(opstat-renderdoc MODULE bridge.cpp library.cpp)
target_include_directories(opstat-renderdoc PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(opstat-renderdoc SYSTEM PRIVATE ${RENDERDOC_FOLDER})
target_link_libraries(opstat-renderdoc PRIVATE opstat_header ${CMAKE_DL_LIBS})
target_compile_options(opstat-renderdoc PRIVATE -O2 -fno-exceptions -fno-rtti)
target_link_options(opstat-renderdoc PRIVATE LINKER:--no-undefined LINKER:-z,now LINKER:-z,nodelete
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/adapters/exports.map)
set_target_properties(opstat-renderdoc PROPERTIES
  LINKER_LANGUAGE C
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LIBRARY_OUTPUT_DIRECTORY ${folder})
install(TARGETS opstat-renderdoc DESTINATION lib/opstat)
# So that scripts which name their targets, such as scripts/package, need not know of the option.
add_dependencies(opstat-adapters opstat-renderdoc)
