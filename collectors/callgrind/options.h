// How Callgrind is started.
#pragma once

#include <string>
#include <vector>

#include "os/error.h"

namespace opstat::collectors {

inline constexpr std::string_view kSimulatedEvents =
    "instructions,L1-dcache-load-misses,cache-references,cache-misses";

// Valgrind's options for a --cache such as "l1=32K,ll=8M/16". With none it takes the machine's.
Result<std::vector<std::string>> cache_options(std::string_view caches);
// A --cache for the caches that Linux lists in a CPU's folder, as near as Callgrind can model them.
std::string caches_in(const std::string& folder);

// What goes before the command. It writes dumps.PID and log.PID into the folder.
std::vector<std::string> callgrind_command(const std::string& folder,
                                           const std::vector<std::string>& cache_options,
                                           bool starts_off);

// The cause and the remedy, if the log shows why Valgrind has ended a program. Otherwise empty.
std::string_view why_valgrind_failed(std::string_view log);

}  // namespace opstat::collectors
