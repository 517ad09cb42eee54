opstat_library(opstat_trust
  SOURCES loop/event_loop.cpp loop/log.cpp
          trust/acceptor.cpp trust/account.cpp trust/identity.cpp trust/scheduler.cpp trust/users.cpp
  USES opstat_os PkgConfig::spdlog)
opstat_library(opstat_markers
  SOURCES markers/ring_pool.cpp markers/ring_reader.cpp markers/tick_clock.cpp
  USES opstat_events opstat_trust)
opstat_library(opstat_processes
  SOURCES counters/account_source.cpp counters/broker_client.cpp counters/counter_set.cpp
          counters/group_source.cpp
          counters/options.cpp counters/plan.cpp counters/record_source.cpp
          counters/thread_follower.cpp counters/thread_list.cpp
          processes/family.cpp processes/flight_recorder.cpp processes/marker_server.cpp
          processes/pods.cpp processes/process.cpp processes/process_description.cpp
          processes/quota_watch.cpp processes/registry.cpp processes/ring_set.cpp processes/thread_tracker.cpp
  HEADERS daemon/broker/protocol.h
  USES opstat_capture opstat_markers opstat_perf opstat_symbols)
opstat_library(opstat_counting
  SOURCES counting.cpp metrics/series.cpp metrics/series_feed.cpp
          viewers/recording.cpp viewers/recordings.cpp viewers/reports.cpp viewers/requests.cpp
          viewers/runs.cpp viewers/watches.cpp
  USES opstat_processes)

opstat_program(opstatd
  SOURCES main.cpp daemon.cpp config/config.cpp config/document.cpp metrics/endpoint.cpp
          serve/api_service.cpp serve/control_thread.cpp serve/local_api.cpp serve/remote_api.cpp
          serve/report_parts.cpp
  USES opstat_cli opstat_counting opstat_grpc opstat_health opstat_tls ${GRPC_REFLECTION_LIBRARY}
       PkgConfig::libcap PkgConfig::libsystemd PkgConfig::prometheus-cpp-pull PkgConfig::tomlplusplus)
opstat_glue(opstatd)

opstat_library(opstat_broker SOURCES broker/server.cpp USES opstat_request)
opstat_program(opstat-broker SOURCES broker/main.cpp USES opstat_broker)
install(TARGETS opstatd opstat-broker)
opstat_install_manual(opstatd 8)
