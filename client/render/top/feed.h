// A watch on a thread of its own, which begins again when the daemon does.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "client/render/top/source.h"

namespace opstat::client::top {

class Feed {
 public:
  Feed(const Source& source, v1::WatchRequest request);

  // The next report, or why there is none; wake() announces it. While it is not taken, the daemon
  // makes the next interval longer.
  std::optional<Result<v1::Report>> take();

 private:
  void follow(const Source& source, const v1::WatchRequest& request, const std::stop_token& stop);
  bool offer(Result<v1::Report> news, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any taken_;
  std::optional<Result<v1::Report>> news_;
  std::jthread thread_;
};

}  // namespace opstat::client::top
