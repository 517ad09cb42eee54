opstat_library(opstat_ring
  SOURCES attach/options.cpp attach/ring_reader.cpp attach/tick_clock.cpp
  USES opstat_attribute opstat_events)
opstat_library(opstat_attach
  SOURCES event_loop.cpp log.cpp broker/client.cpp
          attach/counter_set.cpp attach/family.cpp attach/flight_recorder.cpp
          attach/marker_server.cpp attach/plan.cpp attach/process.cpp
          attach/process_report.cpp attach/registry.cpp attach/ring_set.cpp attach/thread_list.cpp
  USES opstat_capture opstat_perf opstat_ring opstat_symbols PkgConfig::spdlog)

opstat_program(opstatd
  SOURCES main.cpp daemon.cpp serve/api_server.cpp serve/report_parts.cpp
          subscriptions/recording.cpp subscriptions/recordings.cpp subscriptions/subscriptions.cpp
  USES opstat_attach opstat_grpc PkgConfig::libcap PkgConfig::libsystemd)
opstat_program(opstat-broker SOURCES broker/main.cpp USES opstat_events)
install(TARGETS opstatd opstat-broker)
