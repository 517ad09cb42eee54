# The bridge that `opstat run --gpu-capture` preloads. opstat looks for it when it runs, and so is
# the same program with the option and without.
if(NOT OPSTAT_RENDERDOC)
  file(REMOVE ${PROJECT_BINARY_DIR}/lib/opstat/libopstat-renderdoc.so)  # from when the option was on
  return()
endif()

find_path(RENDERDOC_FOLDER renderdoc_app.h)
if(NOT RENDERDOC_FOLDER)
  message(FATAL_ERROR "OPSTAT_RENDERDOC needs renderdoc_app.h: install librenderdoc-dev, or name "
                      "its folder with -DRENDERDOC_FOLDER=")
endif()

opstat_preloaded(opstat-renderdoc bridge.cpp library.cpp)
target_include_directories(opstat-renderdoc SYSTEM PRIVATE ${RENDERDOC_FOLDER})
