#include "profile/attribute/threads.h"

#include <utility>

#include "os/check.h"

namespace opstat::profile {
namespace {

void set_listed(std::vector<Thread*>& list, Thread& thread, bool& is_listed, bool wanted) {
  if (std::exchange(is_listed, wanted) == wanted) return;
  if (wanted) {
    list.push_back(&thread);
  } else {
    std::erase(list, &thread);
  }
}

Destination in_frame(Frame& frame, bool from_outside, bool waits) {
  return {frame.known() ? Destination::Kind::kCall : Destination::Kind::kUnattributed, &frame,
          from_outside, waits};
}

}  // namespace

Thread& Threads::operator[](uint32_t tid) {
  if (!latest_ || latest_->tid != tid) {
    latest_ = &threads_[tid];
    latest_->tid = tid;
  }
  return *latest_;
}

Thread* Threads::find(uint32_t tid) {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? nullptr : &found->second;
}

void Threads::remove(Thread& thread) {
  OPSTAT_CHECK(!thread.listed_as_caller && !thread.listed_as_helper && !thread.running_since &&
               !thread.idle && !thread.has_remainder && !thread.inference);
  latest_ = nullptr;
  marking_ -= thread.marks;
  threads_.erase(thread.tid);
}

Destination Threads::destination_of(const Thread& thread) const {
  if (!thread.stack.empty()) return in_frame(thread.stack.top(), false, thread.stack.top().waiting);
  if (!thread.marks && context_.follow_workers) {
    const Names& names = context_.names;
    Frame* followed = nullptr;
    for (const Thread* caller : callers_) {
      Frame& frame = caller->stack.top();
      if (names.has_marked_pools() && names.op(frame.call.site.op).has_marked_pool &&
          !frame.has_unmarked_workers)
        continue;
      if (std::exchange(followed, &frame)) return {Destination::Kind::kUnattributed};
    }
    return followed ? in_frame(*followed, true, thread.idle) : Destination{};
  }
  for (size_t index = 0; thread.idle && index < callers_.size(); ++index) {
    if (callers_[index]->tid == thread.last_helped)
      return in_frame(callers_[index]->stack.top(), true, true);
  }
  return {};
}

void Threads::update_lists(Thread& thread) {
  set_listed(callers_, thread, thread.listed_as_caller, thread.stack.has_own_call());
  set_listed(helpers_, thread, thread.listed_as_helper, thread.stack.has_help());
}

void Threads::set_marks(Thread& thread) {
  if (std::exchange(thread.marks, true)) return;
  ++marking_;
  running_workers_ -= thread.running_since.has_value();
}

void Threads::set_idle(Thread& thread, bool idle) {
  idle_threads_ -= std::exchange(thread.idle, idle);
  idle_threads_ += idle;
}

void Threads::start_running(Thread& thread) {
  stop_running(thread);
  thread.running_since = context_.now;
  running_.push_back(&thread);
  running_workers_ += !thread.marks;
}

void Threads::stop_running(Thread& thread) {
  maybe_running_ -= std::exchange(thread.maybe_running, false);
  if (!std::exchange(thread.running_since, std::nullopt)) return;
  std::erase(running_, &thread);
  running_workers_ -= !thread.marks;
  OPSTAT_CHECK(running_workers_ <= running_.size());
}

void Threads::stop_all_running() {
  while (!running_.empty()) stop_running(*running_.back());
}

void Threads::set_maybe_running(Thread& thread) {
  if (!thread.running_since) maybe_running_ += !std::exchange(thread.maybe_running, true);
}

}  // namespace opstat::profile
