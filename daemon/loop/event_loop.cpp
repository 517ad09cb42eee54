#include "daemon/loop/event_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>

namespace opstat::daemon {

EventLoop::EventLoop()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)),
      bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)),
      bell_watch_(watch(bell_.get(), Trigger::kWhileReadable, [this] { run_posted(); })) {}

EventLoop::Watch EventLoop::watch(int fd, Trigger trigger, Task task) {
  const uint64_t id = ++next_id_;
  epoll_event event{};
  if (trigger != Trigger::kWhileClosed)
    event.events = trigger == Trigger::kOnChange ? EPOLLIN | EPOLLET : EPOLLIN;
  event.data.u64 = id;
  epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event);
  tasks_[id] = std::move(task);
  return {this, [this, fd, id](void*) {
            epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
            tasks_.erase(id);
          }};
}

void EventLoop::run_once(int timeout_ms) {
  std::array<epoll_event, 256> events;
  const int ready = epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms);
  for (int i = 0; i < ready; ++i) {
    const uint64_t id = events[static_cast<size_t>(i)].data.u64;
    // A copy, since a task may end its own watch, or a later one's.
    if (const auto found = tasks_.find(id); found != tasks_.end()) Task(found->second)();
  }
}

void EventLoop::post(Task task) {
  const std::lock_guard lock(mutex_);
  posted_.push_back(std::move(task));
  eventfd_write(bell_.get(), 1);
}

// Only one, so that the thread's own work comes between any two.
void EventLoop::run_posted() {
  Task task;
  {
    const std::lock_guard lock(mutex_);
    if (eventfd_t one = 0; eventfd_read(bell_.get(), &one) != 0) return;
    task = std::move(posted_.front());
    posted_.pop_front();
  }
  task();
}

}  // namespace opstat::daemon
