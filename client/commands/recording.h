// Records a process that runs already, for `opstat record` and `opstat top`.
#pragma once

#include "client/capture/capture.h"
#include "client/commands/commands.h"

namespace opstat::client {

struct Recorded {
  // Needs a report with a process.
  std::string summary(const std::string& path) const;

  Result<> stream;  // how the daemon's stream ended
  uint64_t bytes = 0;
  Result<v1::Report> report{};
};

// Once counting has begun, `ready` gets a function that ends the recording, from any thread.
Recorded record_into(Capture& capture, const Endpoint& endpoint, uint32_t pid,
                     const RecordOptions& options,
                     const std::function<void(std::function<void()>)>& ready,
                     bool show_progress = false);

}  // namespace opstat::client
