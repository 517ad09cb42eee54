opstat_library(opstat_formats
  SOURCES analysis/derived.cpp analysis/hot_code.cpp analysis/known_events.cpp analysis/layers.cpp
          analysis/line.cpp analysis/parallel.cpp analysis/quantity.cpp analysis/ranking.cpp
          analysis/soundness.cpp analysis/view.cpp doctor/checks.cpp doctor/known_answers.cpp
          compare/comparison.cpp compare/conditions.cpp compare/gate.cpp compare/run.cpp
          compare/statistics.cpp
          formats/call_lines.cpp formats/code_table.cpp formats/count_cell.cpp formats/csv.cpp
          formats/csv_cells.cpp formats/diff_data.cpp formats/diff_table.cpp formats/findings.cpp
          formats/grid.cpp formats/json.cpp formats/numbers.cpp formats/op_table.cpp formats/page.cpp
          formats/printer.cpp formats/process_list.cpp formats/quantity_text.cpp formats/shapes.cpp
          formats/straggler_table.cpp formats/table.cpp formats/table_notes.cpp formats/tail_table.cpp
          tail/histograms.cpp tail/reason.cpp tail/tails.cpp
  USES opstat_capture)

add_subdirectory(html)
add_subdirectory(top)

opstat_library(opstat_outputs
  SOURCES commands/formatting.cpp
          exports/armnn.cpp exports/armnn_details.cpp exports/chrome.cpp exports/exports.cpp
          exports/nodes.cpp exports/pprof.cpp exports/tflite.cpp exports/tflm.cpp exports/trace.cpp
  USES opstat_html)
opstat_glue(opstat_outputs)

opstat_library(opstat_capture_file
  SOURCES capture/capture.cpp capture/file.cpp
  USES opstat_formats PkgConfig::libzstd)

opstat_program(opstat
  SOURCES main.cpp
          commands/calls.cpp commands/compare.cpp commands/diff.cpp commands/doctor.cpp
          commands/env.cpp commands/events.cpp commands/output.cpp commands/ps.cpp
          commands/record.cpp commands/recording.cpp commands/report.cpp commands/run.cpp
          commands/top.cpp commands/verdict.cpp commands/watch.cpp
          connect/channel.cpp connect/connection.cpp connect/discovery.cpp connect/gather.cpp
          connect/requests.cpp
          doctor/examination.cpp doctor/json.cpp doctor/self_test.cpp
          launch/adapters.cpp launch/child.cpp launch/chosen_daemon.cpp launch/counted_run.cpp
          launch/environment.cpp launch/gpu_capture.cpp launch/iree.cpp launch/private_daemon.cpp
          launch/quiet_run.cpp launch/renderdoc_layer.cpp launch/simulation.cpp
  USES opstat_callgrind opstat_capture_file opstat_outputs opstat_grpc opstat_tls opstat_top)
opstat_glue(opstat)
install(TARGETS opstat)
opstat_install_manual(opstat 1)
