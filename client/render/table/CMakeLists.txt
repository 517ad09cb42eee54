opstat_library(opstat_table
  SOURCES code_table.cpp count_cell.cpp diff_table.cpp grid.cpp headings.cpp inference_table.cpp
          legends.cpp notes.cpp op_table.cpp page.cpp phase_table.cpp process_list.cpp
          process_tables.cpp report_table.cpp shapes.cpp short_names.cpp straggler_table.cpp
          tail_table.cpp explain_notes.cpp explain_table.cpp roofs_table.cpp
  USES opstat_model)
