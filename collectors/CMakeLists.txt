file(READ events/cores.json cores)
file(CONFIGURE OUTPUT cores.json.inc CONTENT "R\"json(@cores@)json\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS events/cores.json)

# All that the privileged broker links.
opstat_library(opstat_request
  SOURCES request/event_code.cpp request/pmu.cpp request/request.cpp
  USES opstat_os)

opstat_library(opstat_events
  SOURCES events/cores.cpp events/generic.cpp events/groups.cpp events/libpfm.cpp events/machine.cpp
          events/parse.cpp events/portable.cpp
  USES opstat_attribute opstat_request ${PFM_LIBRARY})
target_include_directories(opstat_events PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

opstat_library(opstat_perf
  SOURCES perf/each_thread.cpp perf/opener.cpp perf/prices.cpp perf/record.cpp perf/record_ring.cpp perf/sample.cpp
          perf/sample_period.cpp perf/sampler.cpp perf/tap.cpp perf/thread_counters.cpp
          perf/totals.cpp perf/tracer.cpp
  USES opstat_events Threads::Threads)

opstat_library(opstat_instructions
  SOURCES instructions/arm64.cpp instructions/kernel_finder.cpp instructions/multiplications.cpp
          instructions/x86.cpp
  USES ${ZYDIS_LIBRARY})

opstat_library(opstat_symbols
  SOURCES symbols/address_space.cpp symbols/binaries.cpp symbols/binary.cpp symbols/elf_file.cpp
          symbols/naming.cpp symbols/spin_loops.cpp
  USES opstat_instructions opstat_perf opstat_proto PkgConfig::libdw PkgConfig::libelf Threads::Threads)

opstat_library(opstat_callgrind
  SOURCES callgrind/options.cpp callgrind/replay.cpp
  USES opstat_events)
