opstat_library(opstat_events
  SOURCES events/generic.cpp events/parse.cpp events/pmu.cpp events/request.cpp
  USES opstat_os ${PFM_LIBRARY})
opstat_library(opstat_perf
  SOURCES perf/group.cpp perf/opener.cpp perf/record.cpp perf/totals.cpp perf/tracer.cpp
  USES opstat_events)
