// A recording into a new file of the working folder, on a thread of its own.
#pragma once

#include <atomic>
#include <thread>

#include "client/render/top/source.h"

namespace opstat::client::top {

class Recorder {
 public:
  Recorder(const Source& source, uint32_t pid);

  const std::string& path() const { return path_; }
  void stop() { thread_.request_stop(); }
  // wake() announces it.
  bool is_done() const { return done_; }
  // Stops, and waits for the last records.
  Result<std::string> finish();

 private:
  std::string path_;
  Result<std::string> outcome_;
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

}  // namespace opstat::client::top
