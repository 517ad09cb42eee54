#include "profile/attribute/attributor.h"

#include <utility>

#include "os/check.h"

namespace opstat::profile {

void Attributor::consume(const Input& input, const Reading* reading) {
  using enum InputKind;
  context_.now = std::max(context_.now, input.time);
  switch (input.kind) {
    case kBegin:
    case kEnd:
    case kEndAs:
    case kHelpBegin:
    case kHelpOpBegin:
    case kHelpEnd:
    case kTicket:
    case kPhase:
    case kInferenceBegin:
    case kInferenceEnd:
    case kStart:
    case kGap:
    case kResume:
    case kReading:
    case kTrial:
    case kWaitBegin:
    case kWaitEnd:
    case kIdle:
    case kTokens:
    case kUnmarkedWorkers:
      return apply(arrive_at_marker(input, reading), input);
    case kSpanBegin:
    case kSpanEnd:
    case kEarlierBegin:
    case kEarlierInferenceBegin:
      return apply_earlier(input);
    case kWork:
      return work_.set(input.tid, input.op(), input.shape(), input.work());
    case kRequest:
      return Inferences::add_to_request(marking_thread(input.tid), input.request_text());
    case kCost:
      return ledger_.add_stated_cost(marking_thread(input.tid), input);
    case kUsage:
      return late_.take_usage(marking_thread(input.tid), input);
    case kWorkerAccount:
    case kOwnAccount:
    case kProcessAccount:
    case kSpinBegin:
    case kSpinEnd:
    case kUnlistedWorkBegin:
    case kUnlistedWorkEnd:
      if (context_.layout.by_accounts) accounts_.consume(input);
      return;
    default:
      return consume_observation(input, reading);
  }
}

void Attributor::consume_observation(const Input& input, const Reading* reading) {
  using enum InputKind;
  switch (input.kind) {
    case kLateBegin:
      return late_.begin(threads_[input.tid]);
    case kLateEnd:
      if (Thread* thread = threads_.find(input.tid)) late_.end(*thread);
      return;
    case kLateSettled:
      return late_.settle(input.late_faults());

    case kRecordLossBegin:
      ledger_.charge_running_threads();
      for (auto& [tid, thread] : threads_.all()) switches_.give_up_wait(thread);
      return losses_.begin_record_loss();
    case kRecordLossEnd:
      ledger_.charge_running_threads();
      losses_.end_record_loss();
      return threads_.stop_all_running();
    case kSampleLossBegin:
    case kSampleLossEnd:
      return losses_.set_sample_loss(input.events(), input.kind == kSampleLossBegin);
    case kThinning:
      losses_.set_thinning(input.thins());
      return samples_.expect(losses_.thinned());

    case kThreadStart:
      exit_times_.erase(input.tid);
      return;
    case kExec:
      exit_times_.erase(input.tid);
      return exec(threads_[input.tid]);
    default:
      if (exit_times_.contains(input.tid) && !threads_.find(input.tid)) return;
      return observe(threads_[input.tid], input, reading);
  }
}

Thread& Attributor::marking_thread(uint32_t tid) {
  Thread& thread = threads_[tid];
  threads_.set_marks(thread);
  if (thread.maybe_running) threads_.start_running(thread);
  return thread;
}

// Charges all that was counted up to the marker.
Thread& Attributor::arrive_at_marker(const Input& marker, const Reading* reading) {
  Thread& thread = marking_thread(marker.tid);
  context_.layout.by_accounts ? accounts_.check_accounted(thread) : late_.check_measured(thread);
  ledger_.charge_cpu_time(thread, thread.meter.overhead_ns(marker));
  if (threads_.has_running_followers()) ledger_.charge_running_threads();
  // Before the reading: that spans many of the caller's calls, and cannot be split among them.
  threads_.set_idle(thread, false);
  // What a thread counted before its ring belongs to the calls that were open then.
  if (marker.kind == InputKind::kStart && (!marker.resumes() || thread.stack.is_in_gap())) {
    start_anew(thread, marker.open_calls());
    frames_.open_nameless(thread, Frame::Kind::kBegunUnseen, marker.open_calls(), marker.time);
    thread.may_be_in_inference = marker.may_be_in_inference();
  }
  ledger_.charge_reading(thread, marker, reading);
  return thread;
}

void Attributor::apply(Thread& thread, const Input& marker) {
  using enum InputKind;
  const bool was_helping = thread.listed_as_helper;
  switch (marker.kind) {
    case kBegin:
      calls_.begin(thread, marker);
      break;
    case kEnd:
      calls_.end(thread, marker);
      break;
    case kEndAs:
      calls_.end_as(thread, marker, held_samples_);
      break;
    case kHelpBegin:
      help_.begin_by_ticket(thread, marker);
      break;
    case kHelpOpBegin:
      help_.begin_by_op(thread, marker);
      break;
    case kHelpEnd:
      help_.end(thread, marker.time);
      break;
    case kTicket:
      help_.issue_ticket(thread, marker.ticket());
      break;
    case kWaitBegin:
    case kWaitEnd:
      if (!thread.stack.empty()) thread.stack.top().waiting = marker.kind == kWaitBegin;
      break;
    case kIdle:
      threads_.set_idle(thread, context_.follow_workers && thread.stack.empty());
      break;
    case kPhase:
      change_phase(thread, marker);
      break;
    case kUnmarkedWorkers:
      ledger_.charge_running_threads();
      if (!thread.stack.empty()) thread.stack.top().has_unmarked_workers = true;
      break;
    case kTokens:
      Inferences::add_tokens(thread, marker.tokens(), marker.has_adapters_tokens());
      break;
    case kInferenceBegin:
      begin_inference(thread, marker);
      break;
    case kInferenceEnd:
      if (!thread.inference && !thread.may_be_in_inference) {
        context_.sink.on_marker_error({MarkerError::Outcome::kUnmatched, 1,
                                       MarkerError::Misuse::kEndWithoutBegin,
                                       MarkerError::kInference});
      }
      end_inference(thread, marker.time, true);
      break;
    case kGap:
      begin_gap(thread, marker.time);
      break;
    case kResume:
      calls_.resume(thread, marker);
      break;
    default:
      break;  // the others only bring a reading
  }
  threads_.update_lists(thread);
  if (was_helping) inferences_.release();
}

// The thread ran no marker at that time, so there is no reading, and no overhead to take off.
void Attributor::apply_earlier(const Input& input) {
  Thread& thread = marking_thread(input.tid);
  ledger_.charge_running_threads();
  if (input.kind == InputKind::kSpanBegin) calls_.begin_span(thread, input);
  if (input.kind == InputKind::kSpanEnd) calls_.end_span(thread, input.time);
  if (input.kind == InputKind::kEarlierBegin) calls_.begin_earlier(thread, input);
  if (input.kind == InputKind::kEarlierInferenceBegin) begin_inference(thread, input);
  thread.inference_was_late =
      thread.inference && (thread.inference_was_late || input.time < context_.now);
  threads_.update_lists(thread);
}

void Attributor::observe(Thread& thread, const Input& input, const Reading* reading) {
  using enum InputKind;
  if (thread.maybe_running && (input.kind == kFault || input.kind == kTimer))
    threads_.start_running(thread);
  switch (input.kind) {
    case kFault:
      thread.recorded.faults += input.amount;
      ++ledger_.remainder_of(thread).cost.fault_records;
      if (context_.layout.faults) samples_.charge_sample(thread, input, *context_.layout.faults);
      return;
    case kTimer:
      ++ledger_.remainder_of(thread).cost.samples;
      return samples_.note_timer(thread, input);
    case kSample:
      ++ledger_.remainder_of(thread).cost.samples;
      return samples_.charge_sample(thread, input, input.event());
    case kSwitchIn:
      switches_.switch_in(thread);
      return threads_.start_running(thread);
    case kSwitchOut:
      ++ledger_.remainder_of(thread).cost.switches;
      ledger_.charge_cpu_time(thread);
      switches_.switch_out(thread, input.preempted() && !losses_.is_losing_records());
      return threads_.stop_running(thread);
    case kMaybeRunning:
      return threads_.set_maybe_running(thread);
    case kSampling:
      return set_sampling(thread, input.events(), input.estimated_events());
    case kUnsampled:
      if (reading)
        samples_.charge_left_over(thread, reading->values,
                                  (thread.marks || context_.follow_workers) && saw_calls());
      return set_sampling(thread, 0, 0);
    default:
      OPSTAT_CHECK(input.kind == kThreadExit);
      exit_times_[input.tid] = context_.now;
      return end_thread(thread, reading);
  }
}

void Attributor::begin_inference(Thread& thread, const Input& marker) {
  if (thread.inference) {
    context_.sink.on_marker_error({MarkerError::Outcome::kUnmatched, 1,
                                   MarkerError::Misuse::kNotNested, MarkerError::kInference});
    end_inference(thread, marker.time, false);
  }
  ledger_.charge_running_threads();
  ledger_.flush_remainders();
  if (inferences_.would_end_load(marker.inference_kind())) cutter_.cut_off_load(marker.time);
  inferences_.begin(thread, marker);
  cutter_.cut_at_boundary(marker.time);
  inferences_.release();
}

void Attributor::end_inference(Thread& thread, uint64_t time, bool whole) {
  thread.may_be_in_inference = false;
  if (!thread.inference) return;
  ledger_.charge_running_threads();
  ledger_.flush_remainders();
  held_samples_.release_inference(thread.inference->id);
  inferences_.end(thread, time, whole);
  cutter_.cut_at_boundary(time);
  inferences_.release();
}

void Attributor::change_phase(Thread& thread, const Input& marker) {
  if (std::exchange(thread.phase, marker.phase()) == marker.phase() || !thread.inference) return;
  ledger_.charge_running_threads();
  ledger_.flush_remainders();
  inferences_.change_phase(thread, marker.phase(), marker.time);
}

void Attributor::begin_gap(Thread& thread, uint64_t time) {
  end_inference(thread, time, false);
  thread.may_be_in_inference = true;
  help_.forget_ended();  // or help for its dropped calls would go to earlier ones
  ledger_.flush_remainders();
  if (!thread.stack.is_in_gap()) frames_.open(thread, Frame::Kind::kGap, time);
}

// Nothing that is open on the thread will get its end marker.
void Attributor::start_anew(Thread& thread, uint64_t calls_still_to_end) {
  frames_.give_up_all(thread, calls_still_to_end);
  threads_.update_lists(thread);
  end_inference(thread, context_.now, false);
  inferences_.release();
}

void Attributor::set_sampling(Thread& thread, EventMask events, EventMask estimated) {
  ledger_.charge_cpu_time(thread);
  thread.sampling = events;
  thread.estimated = estimated;
  thread.meter.forget_readings();  // any later ones are of new counters
}

void Attributor::exec(Thread& thread) {
  inferences_.forget_loads();
  work_ = {};
  ledger_.charge_running_threads();
  for (auto& [tid, each] : threads_.all()) {
    start_anew(each, 0);
    threads_.set_idle(each, false);
    if (&each != &thread) threads_.stop_running(each);
  }
  if (!thread.running_since) threads_.start_running(thread);
}

void Attributor::end_thread(Thread& thread, const Reading* last_reading) {
  ledger_.charge_running_threads();
  threads_.stop_running(thread);
  threads_.set_idle(thread, false);
  switches_.exit(thread);
  late_.end(thread);
  accounts_.end(thread);
  if (last_reading)
    ledger_.charge_reading(thread, {context_.now, thread.tid, InputKind::kThreadExit},
                           last_reading);
  start_anew(thread, 0);
  ledger_.flush_remainders();
  work_.forget_thread(thread.tid);
  threads_.remove(thread);
}

void Attributor::configure(const EventLayout& layout, bool follow_workers, EventMask fresh) {
  context_.layout = layout;
  context_.follow_workers = follow_workers;
  losses_.set_thinning(false);
  samples_.forget(fresh);
  for (auto& [tid, thread] : threads_.all()) {
    thread.meter.forget_readings();
    for (size_t index = 0; index < thread.stack.depth(); ++index) {
      Frame& frame = thread.stack.at(index);
      for_each_event(fresh, [&](size_t event) {
        frame.call.forget(event);
        if (frame.cut) frame.cut->taken.forget(event);
      });
      frame.call.partial |= fresh;
    }
  }
}

void Attributor::settle(uint64_t time) {
  constexpr uint64_t kExitMemoryNs = 1'000'000'000;
  context_.now = std::max(context_.now, time);
  ledger_.charge_running_threads();
  ledger_.flush_remainders();
  inferences_.release();
  std::erase_if(exit_times_,
                [&](const auto& exit) { return exit.second + kExitMemoryNs < context_.now; });
}

void Attributor::finish() {
  threads_.stop_all_running();
  while (!threads_.all().empty()) end_thread(threads_.all().begin()->second, nullptr);
  held_samples_.release_all();
}

Counts Attributor::in_open_calls() const {
  Counts counts;
  for (const auto& [tid, thread] : threads_.all()) {
    for (size_t i = 0; i < thread.stack.depth(); ++i) counts += thread.stack.at(i).call.self;
  }
  return counts;
}

Counts Attributor::at_last_markers() const {
  Counts counts;
  for (const auto& [tid, thread] : threads_.all()) counts += thread.meter.last_values();
  return counts;
}

uint64_t Attributor::open_calls() const {
  uint64_t calls = 0;
  for (const Thread* thread : threads_.callers()) {
    for (size_t i = 0; i < thread->stack.depth(); ++i)
      calls += thread->stack.at(i).kind == Frame::Kind::kCall;
  }
  return calls;
}

}  // namespace opstat::profile
