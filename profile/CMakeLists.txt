opstat_library(opstat_attribute
  SOURCES names.cpp shape_range.cpp
          attribute/call_stack.cpp attribute/counting.cpp attribute/helping.cpp attribute/meter.cpp
          attribute/nesting.cpp attribute/plain_calls.cpp attribute/sampling.cpp decode/hindsight.cpp decode/session.cpp
  USES opstat_header opstat_os)
opstat_library(opstat_profile
  SOURCES profile.cpp
          aggregate/aggregator.cpp aggregate/batch.cpp aggregate/describe.cpp
          aggregate/histogram.cpp aggregate/row.cpp aggregate/tables.cpp
  USES opstat_attribute opstat_proto)
opstat_library(opstat_capture
  SOURCES capture/decoder.cpp capture/encoder.cpp capture/name_records.cpp capture/recorder.cpp
          capture/replay.cpp capture/selection.cpp capture/valve.cpp
  USES opstat_profile)
target_compile_definitions(opstat_capture PRIVATE OPSTAT_RELEASE="${PROJECT_VERSION}")
