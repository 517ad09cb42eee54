// One thread's work. Nothing that it owns needs a lock.
#pragma once

#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "os/fd.h"

namespace opstat::daemon {

class EventLoop {
 public:
  using Task = std::function<void()>;
  enum class Trigger : uint8_t { kWhileReadable, kOnChange, kWhileClosed };

  // Stops the watching when it is destroyed, which must be before the descriptor is closed.
  using Watch = std::shared_ptr<void>;

  EventLoop();

  Watch watch(int fd, Trigger trigger, Task task);

  // Runs the tasks that are ready, or waits for some. A negative timeout is none.
  void run_once(int timeout_ms);

  // From any thread: has the task run on the loop's.
  void post(Task task);
  // From another thread: runs `function` on the loop's, and returns its result.
  template <typename Function>
  auto call(Function&& function) {
    std::packaged_task<decltype(function())()> task(std::forward<Function>(function));
    auto result = task.get_future();
    auto shared = std::make_shared<decltype(task)>(std::move(task));
    post([shared] { (*shared)(); });
    return result.get();
  }

 private:
  void run_posted();

  os::Fd epoll_;
  os::Fd bell_;
  uint64_t next_id_ = 0;
  std::unordered_map<uint64_t, Task> tasks_;
  Watch bell_watch_;
  std::mutex mutex_;
  std::deque<Task> posted_;
};

}  // namespace opstat::daemon
