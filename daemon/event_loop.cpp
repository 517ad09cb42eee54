#include "daemon/event_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>

namespace opstat::daemon {

EventLoop::EventLoop()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)),
      bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      bell_watch_(watch(bell_.get(), Trigger::kWhileReadable, [this] { run_posted(); })) {}

EventLoop::Watch EventLoop::watch(int fd, Trigger trigger, Task task) {
  const uint64_t id = ++next_id_;
  epoll_event event{};
  event.events = trigger == Trigger::kOnChange ? EPOLLIN | EPOLLET : EPOLLIN;
  event.data.u64 = id;
  epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event);
  tasks_[id] = std::move(task);
  return {nullptr, [this, fd, id](void*) {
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

void EventLoop::run_posted() {
  std::vector<Task> tasks;
  {
    const std::lock_guard lock(mutex_);
    eventfd_t rings = 0;
    eventfd_read(bell_.get(), &rings);
    tasks.swap(posted_);
  }
  for (const Task& task : tasks) task();
}

void accept_all(int listener, const std::function<void(os::Fd)>& accepted) {
  while (os::Fd socket{accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
    accepted(std::move(socket));
  }
}

}  // namespace opstat::daemon
