// The daemon's one working thread. Nothing that it owns needs a lock.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "os/error.h"
#include "os/fd.h"

namespace opstat::daemon {

class EventLoop {
 public:
  using Task = std::function<void()>;
  enum class Trigger : uint8_t { kWhileReadable, kOnChange };

  // Stops the watching when it is destroyed, which must be before the descriptor is closed.
  using Watch = std::shared_ptr<void>;

  EventLoop();

  Watch watch(int fd, Trigger trigger, Task task);

  // Runs the tasks that are ready, or waits for some. A negative timeout is none.
  void run_once(int timeout_ms);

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
  void post(Task task);
  void run_posted();

  os::Fd epoll_;
  os::Fd bell_;
  uint64_t next_id_ = 0;
  std::unordered_map<uint64_t, Task> tasks_;
  Watch bell_watch_;
  std::mutex mutex_;
  std::vector<Task> posted_;
};

// Calls `accepted` with each connection that is waiting, as a non-blocking socket.
void accept_all(int listener, const std::function<void(os::Fd)>& accepted);

}  // namespace opstat::daemon
