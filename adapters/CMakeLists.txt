# A library that `opstat run` puts into a program. It is never sanitized and loads no libstdc++,
# since it goes into programs that bring their own.
function(opstat_preloaded library)
  add_library(${library} MODULE ${ARGN})
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${library} PRIVATE opstat_header ${CMAKE_DL_LIBS})
  target_compile_options(${library} PRIVATE -O2 -fno-exceptions -fno-rtti)
  target_link_options(${library} PRIVATE LINKER:--no-undefined LINKER:-z,now LINKER:-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  set_target_properties(${library} PROPERTIES
    LINKER_LANGUAGE C
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/opstat)
  install(TARGETS ${library} DESTINATION lib/opstat)
  add_dependencies(product ${library})
endfunction()

opstat_preloaded(opstat-adapters
  common/budget.cpp common/hook_cost.cpp common/models.cpp
  loader/changes.cpp loader/late.cpp loader/module.cpp loader/preload.cpp
  armnn/armnn.cpp armnn/layer.cpp armnn/network.cpp
  ctranslate2/ctranslate2.cpp common/finally.cpp ctranslate2/layers.cpp ctranslate2/tensors.cpp
  executorch/executorch.cpp executorch/plan.cpp executorch/xnnpack.cpp
  ggml/ggml.cpp ggml/mask.cpp ggml/node.cpp ggml/work.cpp
  iree/dispatches.cpp iree/flags.cpp iree/iree.cpp iree/profile.cpp
  itt/collector.cpp itt/onednn.cpp itt/openvino.cpp
  onnxruntime/c_api.cpp onnxruntime/node.cpp onnxruntime/pool.cpp onnxruntime/provider.cpp
  onnxruntime/work.cpp
  openmp/openmp.cpp python/bridge.cpp python/missing_part.cpp python/search_path.cpp
  pytorch/arithmetic.cpp pytorch/callbacks.cpp pytorch/movement.cpp pytorch/pytorch.cpp
  pytorch/values.cpp tbb/tbb.cpp)
opstat_preloaded(opstat-callgrind callgrind/hook.cpp)
opstat_preloaded(opstat-tflite tflite/python.cpp loader/hidden_symbol.cpp)
target_link_libraries(opstat-tflite PRIVATE -l:libstdc++.a)
target_link_options(opstat-tflite PRIVATE LINKER:--exclude-libs,ALL)

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} python/*.py)
foreach(script ${scripts})
  configure_file(${script} ${PROJECT_BINARY_DIR}/lib/opstat/${script} COPYONLY)
endforeach()
install(DIRECTORY python DESTINATION lib/opstat FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
