opstat_library(opstat_formats
  SOURCES analysis/derived.cpp analysis/hot_code.cpp analysis/layers.cpp analysis/line.cpp
          analysis/parallel.cpp analysis/ranking.cpp analysis/view.cpp doctor/checks.cpp
          formats/code_table.cpp formats/count_cell.cpp formats/straggler_table.cpp
          formats/csv.cpp formats/grid.cpp formats/json.cpp formats/numbers.cpp formats/op_table.cpp
          formats/printer.cpp formats/shapes.cpp formats/table.cpp formats/table_notes.cpp
  USES opstat_attribute opstat_os opstat_proto)

opstat_program(opstat
  SOURCES main.cpp
          commands/doctor.cpp commands/env.cpp commands/events.cpp commands/output.cpp
          commands/report.cpp commands/run.cpp commands/watch.cpp doctor/self_test.cpp
          connect/connection.cpp connect/discovery.cpp connect/requests.cpp
          launch/adapters.cpp launch/child.cpp launch/counted_run.cpp launch/environment.cpp
          launch/private_daemon.cpp launch/simulation.cpp
  USES opstat_callgrind opstat_formats opstat_grpc opstat_profile)
install(TARGETS opstat)
