add_subdirectory(model)
add_subdirectory(render)

opstat_library(opstat_checks
  SOURCES doctor/checks.cpp doctor/known_answers.cpp
  USES opstat_model)
opstat_glue(opstat_checks)

opstat_library(opstat_capture_file
  SOURCES capture/capture.cpp capture/code_copy.cpp capture/file.cpp capture/generated_code.cpp
          capture/progress.cpp
  USES opstat_instructions opstat_model opstat_roofs PkgConfig::libzstd)

opstat_library(opstat_roofs
  SOURCES roofs/kept.cpp roofs/kernels_arm64.cpp roofs/kernels_x86.cpp roofs/levels.cpp
          roofs/roofs.cpp roofs/team.cpp roofs/topology.cpp
  USES opstat_os opstat_proto Threads::Threads)

opstat_program(opstat
  SOURCES event_words.cpp first_word.cpp main.cpp
          commands/calls.cpp commands/compare.cpp commands/comparer.cpp commands/diff.cpp
          commands/doctor.cpp commands/env.cpp commands/events.cpp commands/explain.cpp
          commands/output.cpp commands/ps.cpp commands/record.cpp commands/record_parent.cpp
          commands/hints.cpp commands/recording.cpp commands/report.cpp
          commands/roofs.cpp commands/run.cpp commands/top.cpp commands/watch.cpp commands/watching.cpp
          connect/channel.cpp connect/connection.cpp connect/container_pids.cpp
          connect/discovery.cpp connect/gather.cpp connect/requests.cpp
          doctor/examination.cpp doctor/json.cpp doctor/self_test.cpp
          launch/adapters.cpp launch/child.cpp launch/chosen_daemon.cpp launch/counted_run.cpp launch/dram_bytes.cpp
          launch/environment.cpp launch/gpu_capture.cpp launch/iree.cpp launch/private_daemon.cpp
          launch/quiet_run.cpp launch/renderdoc_layer.cpp launch/simulation.cpp
          launch/simulation_progress.cpp
  HEADERS adapters/callgrind/progress.h adapters/registry.h adapters/renderdoc/exchange.h
  USES opstat_callgrind opstat_capture_file opstat_checks opstat_cli opstat_grpc opstat_render
       opstat_roofs opstat_tls opstat_top)
opstat_glue(opstat)
install(TARGETS opstat)
opstat_install_manual(opstat 1)
