opstat_library(opstat_table
  SOURCES code_table.cpp count_cell.cpp diff_table.cpp grid.cpp legends.cpp notes.cpp op_table.cpp
          page.cpp process_list.cpp report_table.cpp shapes.cpp straggler_table.cpp tail_table.cpp
  USES opstat_model)
