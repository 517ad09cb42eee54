opstat_library(opstat_os
  SOURCES mapping.cpp output_file.cpp process_file.cpp procfs.cpp socket.cpp spawn.cpp text.cpp
  USES PkgConfig::fmt PkgConfig::libutf8proc)
