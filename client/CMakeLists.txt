opstat_library(opstat_formats
  SOURCES analysis/ranking.cpp analysis/view.cpp
          formats/csv.cpp formats/grid.cpp formats/json.cpp formats/numbers.cpp formats/op_table.cpp
          formats/printer.cpp formats/table.cpp formats/table_notes.cpp
  USES opstat_os opstat_proto)

opstat_program(opstat
  SOURCES main.cpp
          commands/output.cpp commands/report.cpp commands/run.cpp commands/watch.cpp
          connect/connection.cpp connect/discovery.cpp
          launch/child.cpp launch/environment.cpp launch/private_daemon.cpp
  USES opstat_events opstat_formats opstat_grpc)
install(TARGETS opstat)
