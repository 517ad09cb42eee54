opstat_library(opstat_attribute
  SOURCES input.cpp names.cpp
          attribute/attributor.cpp attribute/call_cutter.cpp attribute/call_matcher.cpp
          attribute/call_stack.cpp attribute/frames.cpp attribute/help_matcher.cpp
          attribute/inferences.cpp attribute/ledger.cpp attribute/losses.cpp attribute/meter.cpp
          attribute/plain_calls.cpp attribute/sample_charger.cpp attribute/threads.cpp
          decode/backdater.cpp decode/session.cpp
  USES opstat_header opstat_os)
opstat_library(opstat_profile
  SOURCES aggregate/aggregator.cpp aggregate/batch.cpp aggregate/histogram.cpp aggregate/row.cpp
          aggregate/shape_range.cpp aggregate/tables.cpp
          report/caveat.cpp report/describe.cpp report/profile.cpp
  USES opstat_attribute opstat_proto)
opstat_library(opstat_capture
  SOURCES capture/decoder.cpp capture/encoder.cpp capture/name_records.cpp capture/recorder.cpp
          capture/replay.cpp capture/selection.cpp capture/lossy_sink.cpp
  USES opstat_profile)
target_compile_definitions(opstat_capture PRIVATE OPSTAT_RELEASE="${PROJECT_VERSION}")
