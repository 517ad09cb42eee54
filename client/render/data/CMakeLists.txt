opstat_library(opstat_data
  SOURCES call_lines.cpp csv.cpp csv_cells.cpp diff_data.cpp explain_data.cpp inference_data.cpp
          json.cpp
  USES opstat_model opstat_roofs)
