#include "profile/attribute/help_matcher.h"

#include <utility>

namespace opstat::profile {
namespace {

constexpr size_t kTicketsKept = 16'384;

void work_for(const CallRef& helped, Frame& help) {
  help.serial = helped.serial;
  help.call.tid = helped.tid;
  help.call.site = helped.site;
  help.by_op = false;
}

// Unless the helper is the caller itself, what it has counted is its share as a worker.
void add_help(const Call& done, uint32_t helper, size_t events, Call& call) {
  call.self += done.self;
  call.waiting += done.waiting;
  call.spin_ns += done.spin_ns;
  call.nested += done.nested;
  call.recursed += done.recursed;
  call.partial |= done.partial | done.skipped;
  call.sampled |= done.sampled;
  call.scaled |= done.scaled;
  WorkerShare own{0, done.self, done.waiting, done.variance};
  for (const WorkerShare& share : done.workers) {
    WorkerShare& kept = call.share_of(share.tid);
    kept.counts += share.counts;
    kept.waiting += share.waiting;
    for (size_t event = 0; event < events; ++event) {
      own.counts[event] -= share.counts[event];
      own.waiting[event] -= share.waiting[event];
      own.variance[event] -= share.variance[event];
      kept.variance[event] += share.variance[event];
    }
  }
  for (size_t event = 0; event < events && done.sampled; ++event)
    call.variance[event] += done.variance[event];
  if (helper == done.tid) return;
  WorkerShare& kept = call.share_of(helper);
  kept.counts += own.counts;
  kept.waiting += own.waiting;
  for (size_t event = 0; event < events && done.sampled; ++event)
    kept.variance[event] += std::max(own.variance[event], 0.0F);
}

}  // namespace

void HelpMatcher::issue_ticket(Thread& thread, uint32_t ticket) {
  if (thread.stack.empty() || !thread.stack.top().known()) return;
  Frame& frame = thread.stack.top();
  if (!frame.ticket) frame.ticket = ticket;
  const size_t slot = ticket % kTicketsKept;
  if (tickets_.size() <= slot) tickets_.resize(slot + 1);
  tickets_[slot] = {ticket, reference_to(frame)};
}

std::optional<CallRef> HelpMatcher::redeem(uint32_t ticket) const {
  if (!ticket) return std::nullopt;
  const size_t slot = ticket % kTicketsKept;
  if (slot < tickets_.size() && tickets_[slot].first == ticket) return tickets_[slot].second;
  for (const Thread* caller : threads_.callers()) {  // a long call may have outlived the table
    const auto index = caller->stack.find(
        [&](const Frame& frame) { return frame.known() && frame.ticket == ticket; });
    if (index) return reference_to(caller->stack.at(*index));
  }
  return std::nullopt;
}

std::optional<CallRef> HelpMatcher::latest_call(const Thread& helper, const Site& site) const {
  const auto matches = [&](const Site& other) {
    return other.op == site.op && other.shape == site.shape;
  };
  for (const Thread* caller : threads_.callers()) {
    const auto index = caller->stack.find([&](const Frame& frame) {
      return frame.kind == Frame::Kind::kCall && matches(frame.call.site);
    });
    if (index && caller != &helper) return reference_to(caller->stack.at(*index));
  }
  for (size_t age = 1; age <= std::min(ended_count_, ended_.size()); ++age) {
    const CallRef& ended = ended_[(ended_count_ - age) % ended_.size()];
    if (matches(ended.site)) return ended;
  }
  return std::nullopt;
}

void HelpMatcher::begin_by_ticket(Thread& thread, const Input& marker) {
  const std::optional<CallRef> helped = redeem(marker.ticket());
  Frame& help =
      frames_.open(thread, helped ? Frame::Kind::kHelp : Frame::Kind::kUnknownHelp, marker.time);
  thread.last_helped = helped ? helped->tid : 0;
  if (!helped) return;
  work_for(*helped, help);
  // The call may have gone on into another inference since it issued the ticket.
  const auto call = find_call(thread, help);
  help.inference = call ? call->first->stack.at(call->second).inference : helped->inference;
}

void HelpMatcher::begin_by_op(Thread& thread, const Input& marker) {
  Frame& help = frames_.open(thread, Frame::Kind::kHelp, marker.time);
  help.by_op = true;
  help.inference = inferences_.of_thread(thread);
  help.call.site = {marker.op(), marker.shape(), thread.phase,
                    context_.names.intern_path(help.call.site.path, marker.op())};
}

// Help by op may begin before its call does, so the call is looked for as late as possible.
bool HelpMatcher::resolve(const Thread& helper, Frame& help) const {
  if (!help.by_op) return true;
  const std::optional<CallRef> helped = latest_call(helper, help.call.site);
  if (!helped) return false;
  work_for(*helped, help);
  help.inference = helped->inference;
  return true;
}

void HelpMatcher::end(Thread& thread, uint64_t time) {
  CallStack& stack = thread.stack;
  if (!stack.empty() && !stack.top().known()) return frames_.give_up_one(thread, time);
  const auto index = stack.find([](const Frame& frame) { return frame.is_help(); });
  if (!index) {
    return context_.sink.on_marker_error({MarkerError::Outcome::kUnmatched, 1,
                                          MarkerError::Misuse::kEndWithoutBegin,
                                          MarkerError::kHelp});
  }
  frames_.give_up_above(thread, *index, time);
  Frame& help = stack.top();
  const bool by_op = help.by_op;
  if (!help.known() || !resolve(thread, help)) return frames_.give_up_one(thread, time);
  if (by_op) thread.last_helped = help.call.tid;
  // Help for the thread's own call is scaled later, with the rest of that call.
  const bool own = help.call.tid == thread.tid && find_call(thread, help);
  deliver(thread, frames_.close(thread, *index, time, !own));
}

std::optional<std::pair<Thread*, size_t>> HelpMatcher::find_call(const Thread& helper,
                                                                 const Frame& help) const {
  const std::optional<CallRef> helped =
      help.by_op ? latest_call(helper, help.call.site) : reference_to(help);
  Thread* owner = helped ? threads_.find(helped->tid) : nullptr;
  if (!owner) return std::nullopt;
  const auto index = owner->stack.find([&](const Frame& frame) {
    return frame.kind == Frame::Kind::kCall && frame.serial == helped->serial;
  });
  return index ? std::optional(std::pair(owner, *index)) : std::nullopt;
}

void HelpMatcher::deliver_so_far(const Thread& helper, Frame& help) {
  if (!resolve(helper, help)) return;
  Frame so_far = help;
  so_far.call.nested_wall_ns = so_far.call.recursed_wall_ns = 0;  // times come when it ends
  if (help.call.tid != helper.tid) make_up_for_gaps(so_far);
  deliver(helper, so_far);
  for (size_t event = 0; event < kMaxEvents; ++event) help.call.forget(event);
  help.call.workers.clear();
  help.call.spin_ns = 0;
  help.own = help.of_nested = {};
}

void HelpMatcher::deliver(const Thread& helper, const Frame& help) {
  const Call& done = help.call;
  // A pool's first thread is often the caller itself. It is then no worker, and took no time out.
  const bool own = helper.tid == done.tid;
  const auto found = find_call(helper, help);
  if (!found) {
    Call late;
    add_help(done, helper.tid, context_.layout.count, late);
    late.partial = done.partial;  // what it skipped, its call skipped too
    late.site = done.site;
    late.tid = done.tid;
    late.inference = help.inference;
    return deliver_late(late);
  }
  Frame& open = found->first->stack.at(found->second);
  add_help(done, helper.tid, context_.layout.count, open.call);
  if (!own) {
    open.of_nested.ns += help.of_nested.ns;  // and is scaled already
    return;
  }
  open.own += help.own;
  open.of_nested += help.of_nested;
  if (&open != &helper.stack.top()) return;
  open.call.nested_wall_ns -= minus_or_zero(done.wall_ns, done.nested_wall_ns);
  open.call.recursed_wall_ns += done.recursed_wall_ns;
}

void HelpMatcher::deliver_late(Call& late) {
  late.part = Call::Part::kLateHelp;
  context_.sink.on_call(late);

  late.part = Call::Part::kAboveLateHelp;
  late.nested += std::exchange(late.self, {});
  late.waiting = {};
  late.spin_ns = 0;
  late.variance = {};
  late.workers.clear();
  const Names& names = context_.names;
  std::vector<OpId> passed{late.site.op};
  for (PathId path = names.path(late.site.path).parent; path != kRootPath;
       path = names.path(path).parent) {
    late.site.op = names.path(path).op;
    late.site.path = path;
    late.recursed = std::ranges::count(passed, late.site.op) ? late.nested : Counts{};
    passed.push_back(late.site.op);
    context_.sink.on_call(late);
  }
}

}  // namespace opstat::profile
