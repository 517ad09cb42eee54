// A stand-in for TFLite Micro's header, which no package has. The wheel's interpreter calls these.
#pragma once

#include <cstdint>

namespace tflite::micro {

// NOLINTBEGIN(readability-identifier-naming): its names
struct MicroProfilerInterface {
  virtual ~MicroProfilerInterface() = default;
  virtual uint32_t BeginEvent(const char* tag) = 0;
  virtual void EndEvent(uint32_t event) = 0;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace tflite::micro
