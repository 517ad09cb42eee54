opstat_library(opstat_os
  SOURCES clock.cpp code_mappings.cpp cpu_quota.cpp cpus.cpp mapping.cpp output_file.cpp
          process_file.cpp procfs.cpp socket.cpp spawn.cpp temp_folder.cpp text.cpp
  USES PkgConfig::fmt PkgConfig::libutf8proc)
opstat_library(opstat_tls SOURCES tls_files.cpp USES opstat_os PkgConfig::openssl)
