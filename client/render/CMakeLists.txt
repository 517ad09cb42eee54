foreach(folder table data html top exports)
  add_subdirectory(${folder})
endforeach()

# It chooses among the formats.
opstat_library(opstat_render
  SOURCES formatting.cpp printer.cpp
  USES opstat_data opstat_exports opstat_html opstat_table)
opstat_glue(opstat_render)
