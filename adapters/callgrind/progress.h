// How far a simulation has come: a page that the hook in the program writes, and the command reads.
#pragma once

#include <atomic>
#include <cstdint>

namespace opstat::adapters {

struct SimulationProgress {
  static constexpr const char* kFile = "progress";

  // The command's wish. Without a window the simulation starts with the program.
  bool has_window = false;
  uint32_t first = 0;  // the inference, from 0, at whose begin the simulation starts
  uint32_t end = 0;    // the one before which it stops; 0 for none

  // Of the process that marked last.
  std::atomic<uint32_t> begun = 0;  // inferences
  std::atomic<uint64_t> markers = 0;
  std::atomic<uint64_t> markers_in_last = 0;  // inference that has ended
  std::atomic<bool> is_done = false;
};

}  // namespace opstat::adapters
