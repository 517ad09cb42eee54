opstat_library(opstat_profile
  SOURCES names.cpp profile.cpp
          attribute/call_stack.cpp attribute/counting.cpp attribute/nesting.cpp
          aggregate/aggregator.cpp aggregate/describe.cpp aggregate/histogram.cpp aggregate/tables.cpp
  USES opstat_proto)
