opstat_library(opstat_ring
  SOURCES attach/options.cpp attach/ring_reader.cpp attach/tick_clock.cpp trust/account.cpp
  USES opstat_attribute opstat_events)
opstat_library(opstat_counting
  SOURCES counting.cpp event_loop.cpp log.cpp broker/client.cpp metrics/series.cpp
          attach/counter_set.cpp attach/family.cpp attach/flight_recorder.cpp attach/group_source.cpp
          attach/marker_server.cpp attach/plan.cpp attach/process.cpp attach/process_description.cpp
          attach/quota_watch.cpp attach/record_source.cpp attach/registry.cpp attach/ring_set.cpp
          attach/thread_list.cpp attach/thread_tracker.cpp
          subscriptions/recording.cpp subscriptions/recordings.cpp subscriptions/reports.cpp
          subscriptions/requests.cpp subscriptions/runs.cpp subscriptions/watches.cpp
          trust/doorway.cpp trust/identity.cpp trust/turns.cpp trust/users.cpp
  USES opstat_capture opstat_perf opstat_ring opstat_symbols PkgConfig::spdlog)

opstat_program(opstatd
  SOURCES main.cpp daemon.cpp config/config.cpp config/document.cpp metrics/endpoint.cpp
          serve/api_service.cpp serve/front.cpp serve/local_api.cpp serve/remote_api.cpp
          serve/report_parts.cpp
  USES opstat_counting opstat_grpc opstat_health opstat_tls ${GRPC_REFLECTION_LIBRARY}
       PkgConfig::libcap PkgConfig::libsystemd PkgConfig::prometheus-cpp-pull PkgConfig::tomlplusplus)
opstat_glue(opstatd)

opstat_library(opstat_broker SOURCES broker/server.cpp USES opstat_events)
opstat_program(opstat-broker SOURCES broker/main.cpp USES opstat_broker)
install(TARGETS opstatd opstat-broker)
opstat_install_manual(opstatd 8)
