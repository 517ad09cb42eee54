// Tells the hook which inferences to simulate, and the user how far it has come.
#pragma once

#include <thread>

#include "adapters/callgrind/progress.h"
#include "os/mapping.h"
#include "profile/capture/selection.h"

namespace opstat::client {

// The page in the simulation's folder. One inference of the warm-up is simulated, for the caches.
Result<os::Mapping> share_progress(const std::string& folder, const profile::Bounds& bounds);

// `simulated_ns` is the time since the window opened.
std::string progress_text(const adapters::SimulationProgress& progress, uint64_t all_ns,
                          uint64_t simulated_ns);

// It shows that line until the thread is destroyed.
std::jthread show_progress(const adapters::SimulationProgress& progress);

}  // namespace opstat::client
