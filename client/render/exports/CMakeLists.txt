opstat_library(opstat_exports
  SOURCES armnn.cpp armnn_details.cpp chrome.cpp exports.cpp nodes.cpp pprof.cpp tflite.cpp tflm.cpp
  USES opstat_data)
opstat_glue(opstat_exports)
