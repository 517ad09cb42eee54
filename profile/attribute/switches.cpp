#include "profile/attribute/switches.h"

#include <cmath>
#include <utility>

namespace opstat::profile {

void Switches::switch_in(Thread& thread) {
  if (thread.preempted_since && !thread.stack.empty() &&
      thread.stack.top().kind == Frame::Kind::kCall)
    thread.stack.top().call.cpu_wait_ns += context_.now - *thread.preempted_since;
  give_up_wait(thread);

  Frame* frame = threads_.destination_of(thread).frame;
  if (frame) ++frame->switches;
  if (frame && !std::exchange(thread.has_worked, true)) {
    ++team_;
    ++all_workers_;
  }
  thread.slice_begin_ns = context_.now;
  thread.team_at_slice_begin = frame ? team_ : 0;
}

void Switches::switch_out(Thread& thread, bool preempted) {
  if (const size_t team = std::exchange(thread.team_at_slice_begin, 0)) {
    const auto ns = static_cast<double>(context_.now - thread.slice_begin_ns);
    slices_ns_ += ns;
    weighed_slices_ns_ += ns * static_cast<double>(std::max(team, team_));
  }
  give_up_wait(thread);
  if (!preempted) return;
  thread.preempted_since = context_.now;
  // Nobody misses a worker that only spins.
  const Destination to = threads_.destination_of(thread);
  const bool works = to.kind == Destination::Kind::kCall && !to.waits;
  thread.held_up = works ? to.frame->inference : thread.inference ? thread.inference->id : 0;
  inferences_.begin_cpu_wait(thread.held_up);
}

void Switches::exit(Thread& thread) {
  switch_out(thread, false);
  team_ -= std::exchange(thread.has_worked, false);
}

void Switches::give_up_wait(Thread& thread) {
  if (std::exchange(thread.preempted_since, std::nullopt)) inferences_.end_cpu_wait(thread.held_up);
}

uint32_t Switches::threads_at_once() const {
  constexpr size_t kFewest = 8;
  const double mean = slices_ns_ > 0 ? std::round(weighed_slices_ns_ / slices_ns_) : 0;
  const size_t gone = all_workers_ - team_;
  return gone >= kFewest && static_cast<double>(gone) > 3 * mean ? static_cast<uint32_t>(mean) : 0;
}

}  // namespace opstat::profile
