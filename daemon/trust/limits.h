// What each user may have of the daemon at once. docs/service.md says what happens past each.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace opstat::daemon {

enum class Resource : uint8_t {
  kProcesses,
  kThreads,
  kDescriptors,
  kRingMemory,
  kLockedMemory,
  kOpNames,
  kStreams,
  kConnections,
  kTime,
  kRows,
};

struct Limit {
  std::string_view key;  // in the configuration's [limits]
  size_t by_default;     // as it is written there
  size_t unit = 1;
};

// In the order of Resource.
inline constexpr std::array<Limit, 10> kLimits{{{"processes", 2048},
                                                {"threads", 16'384},
                                                {"descriptors", 262'144},
                                                {"ring_memory_mb", 1024, 1 << 20},
                                                {"locked_memory_mb", 256, 1 << 20},
                                                {"op_names", 1'048'576},
                                                {"streams", 256},
                                                {"connections", 4096},
                                                {"time_percent", 100},
                                                {"rows", 1'048'576}}};

template <typename T>
struct ByResource : std::array<T, kLimits.size()> {
  T& operator[](Resource resource) { return this->at(static_cast<size_t>(resource)); }
  const T& operator[](Resource resource) const { return this->at(static_cast<size_t>(resource)); }
};

struct Limits : ByResource<size_t> {
  Limits() : ByResource{} {
    for (size_t index = 0; index < size(); ++index) at(index) = kLimits[index].by_default;
  }
};

}  // namespace opstat::daemon
