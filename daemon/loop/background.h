// A thread for work that would hold up the counting, and whose result the counting does not need.
// It does its tasks in the order in which they were posted, and all of them before it ends.
#pragma once

#include <thread>

#include "daemon/loop/event_loop.h"

namespace opstat::daemon {

class Background {
 public:
  Background()
      : thread_([this] {
          while (!is_done_) loop_.run_once(-1);
        }) {}
  ~Background() {
    post([this] { is_done_ = true; });
  }
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  void post(EventLoop::Task task) { loop_.post(std::move(task)); }
  template <typename Function>
  auto call(Function&& function) {
    return loop_.call(std::forward<Function>(function));
  }
  // For what takes long to destroy.
  void discard(std::shared_ptr<void> object) {
    post([object = std::move(object)] {});
  }

 private:
  EventLoop loop_;
  bool is_done_ = false;
  std::jthread thread_;
};

}  // namespace opstat::daemon
