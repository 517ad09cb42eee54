// What `opstat run --gpu-capture` shares with the bridge in each of the command's processes: a
// folder, with an Exchange that all of them map, and in the end the capture.
#pragma once

#include <atomic>
#include <cstdint>

namespace opstat::renderdoc {

inline constexpr const char* kFolderVariable = "OPSTAT_GPU_CAPTURE";
inline constexpr const char* kExchangeFile = "exchange";
inline constexpr const char* kCaptureFile = "capture.rdc";

inline constexpr const char* kNote =
    "RenderDoc's own work is in the counts: in every Vulkan call, and most in and around the "
    "inference that it captures.";

// In place of a warm-up.
inline constexpr uint32_t kFirstSteady = UINT32_MAX;

enum class Progress : uint32_t { kWaiting, kCapturing, kFailed, kSaved };

// Why a process that came to the chosen inference could not capture it.
enum class Obstacle : uint32_t { kNone, kNoVulkan, kOldRenderDoc, kBusy };

// All zeros is the starting state. opstat sets the warm-up, and reads the rest after the run.
struct Exchange {
  uint32_t warmup;
  std::atomic<uint32_t> most_inferences;  // that any one process has begun
  std::atomic<uint32_t> starting;         // processes inside RenderDoc's start, or that died there
  std::atomic<Obstacle> obstacle;
  std::atomic<uint32_t> latecomers;  // processes that found the capture taken

  // The process that moves this on from kWaiting has the capture, and alone writes the rest.
  std::atomic<Progress> progress;
  std::atomic<uint32_t> pid;
  std::atomic<uint32_t> inference;  // from 1
};

}  // namespace opstat::renderdoc
