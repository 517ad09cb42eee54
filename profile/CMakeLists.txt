opstat_library(opstat_attribute
  SOURCES call.cpp input.cpp names.cpp
          attribute/accounts.cpp attribute/attributor.cpp attribute/call_cutter.cpp
          attribute/call_matcher.cpp
          attribute/call_stack.cpp attribute/frames.cpp attribute/help_matcher.cpp
          attribute/inferences.cpp attribute/ledger.cpp attribute/losses.cpp attribute/meter.cpp
          attribute/held_samples.cpp attribute/plain_calls.cpp
          attribute/sample_charger.cpp attribute/threads.cpp
          attribute/late_threads.cpp attribute/switches.cpp attribute/timeline.cpp
          decode/account_reader.cpp decode/backdater.cpp decode/session.cpp
  USES opstat_header opstat_os)
opstat_library(opstat_profile
  SOURCES aggregate/aggregator.cpp aggregate/call_log.cpp aggregate/histogram.cpp
          aggregate/op_shapes.cpp aggregate/row.cpp aggregate/shape_range.cpp aggregate/tables.cpp
          aggregate/stand_ins.cpp aggregate/window.cpp
          report/caveat.cpp report/coverage.cpp report/describe.cpp report/describer.cpp
          report/profile.cpp
  USES opstat_attribute opstat_proto)
opstat_library(opstat_capture
  SOURCES capture/decoder.cpp capture/encoder.cpp capture/name_records.cpp capture/recorder.cpp
          capture/replay.cpp capture/selection.cpp capture/lossy_sink.cpp
  USES opstat_profile)
target_compile_definitions(opstat_capture PRIVATE OPSTAT_RELEASE="${PROJECT_VERSION}")
