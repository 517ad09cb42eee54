// RenderDoc, as the Vulkan loader has brought it into this process.
#pragma once

#include <renderdoc_app.h>

#include "adapters/renderdoc/exchange.h"

namespace opstat::renderdoc {

bool is_loaded();

// One frame, in RenderDoc's terms: all that the program submits between the start and the end.
class Frame {
 public:
  Obstacle start();
  // Ends it, as kCaptureFile in the folder.
  bool save(const char* folder);
  void discard();

 private:
  RENDERDOC_API_1_4_0* api_ = nullptr;
};

}  // namespace opstat::renderdoc
