#include "profile/attribute/late_threads.h"

namespace opstat::profile {

LateThreads::Moment LateThreads::moment() const {
  const std::vector<Thread*>& callers = threads_.callers();
  return {calls_.calls_begun(), callers.size(),
          callers.size() == 1 ? &callers[0]->stack.top() : nullptr};
}

void LateThreads::begin(Thread& thread) {
  ledger_.charge_cpu_time(thread);
  threads_.stop_running(thread);
  if (std::exchange(thread.is_late, true) || thread.marks || !context_.follow_workers) return;
  late_workers_[thread.tid] = context_.now;
  if (!first_worker_) first_worker_ = moment();
  losses_.set_late_workers(true);
}

void LateThreads::end(Thread& thread) {
  if (!std::exchange(thread.is_late, false)) return;
  if (const auto worker = late_workers_.extract(thread.tid))
    workers_ns_ += context_.now - worker.mapped();
}

void LateThreads::settle(std::optional<uint64_t> faults) {
  const uint64_t unseen_ns = std::exchange(workers_ns_, 0);
  const std::optional<Moment> first = std::exchange(first_worker_, std::nullopt);
  if (!first) return;
  if (!late_workers_.empty()) first_worker_ = Moment{.callers = SIZE_MAX};  // which equals none
  losses_.set_late_workers(!late_workers_.empty());
  const bool is_same = *first == moment();
  Thread& workers = threads_[0];  // which of them had each fault is not known
  Frame* frame = threads_.destination_of(workers).frame;
  if (frame) frame->unseen_ns += unseen_ns;
  if (!is_same || !faults) {
    if (frame) frame->call.partial |= context_.faults_event();
  } else if (*faults && context_.layout.faults) {
    ledger_.charge(workers, *context_.layout.faults, *faults);
  }
}

void LateThreads::take_usage(Thread& thread, const Input& usage) {
  ledger_.charge_cpu_time(thread);
  thread.was_measured = true;
  const Usage recorded = std::exchange(thread.recorded, {});
  const std::optional<Usage> before = std::exchange(thread.usage, usage.usage());
  const uint64_t wall_ns = minus_or_zero(usage.time, std::exchange(thread.usage_ns, usage.time));
  if (!before || usage.after_own_work) return;
  // A record that stands for many faults stands for later ones too.
  const uint64_t faults = minus_or_zero(usage.usage().faults, before->faults);
  thread.recorded.faults = minus_or_zero(recorded.faults, faults);
  const auto top_up = [&](std::optional<size_t> event, uint64_t used, uint64_t seen) {
    if (event && used > seen) ledger_.charge(thread, *event, used - seen);
  };
  top_up(context_.layout.faults, faults, recorded.faults);
  // The system calls that asked for it are outside the markers' times.
  top_up(context_.layout.cpu_time,
         std::min(minus_or_zero(usage.usage().cpu_ns, before->cpu_ns), wall_ns), recorded.cpu_ns);
}

}  // namespace opstat::profile
