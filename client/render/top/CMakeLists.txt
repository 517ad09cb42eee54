opstat_library(opstat_top
  SOURCES board.cpp caveats.cpp controls.cpp detail.cpp feed.cpp fields.cpp help.cpp hot_window.cpp
          layout.cpp listing.cpp op_fields.cpp process_fields.cpp recorder.cpp session.cpp
          signals.cpp state.cpp terminal.cpp trend.cpp
  USES opstat_table)
target_link_libraries(opstat_top PRIVATE PkgConfig::ncursesw)
opstat_glue(opstat_top)
