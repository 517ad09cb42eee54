// Finds the call that a helper works for, and adds the helper's counts to it.
#include <algorithm>
#include <utility>

#include "profile/attribute/attributor.h"

namespace opstat::profile {
namespace {

using Kind = Frame::Kind;

constexpr size_t kTicketsKept = 16'384;

void work_for(const CallRef& helped, Frame& help) {
  help.serial = helped.serial;
  help.call.tid = helped.tid;
  help.call.site = helped.site;
  help.call.iteration = helped.iteration;
}

}  // namespace

void Attributor::issue_ticket(Thread& thread, uint32_t ticket) {
  if (thread.stack.empty() || !thread.stack.top().known()) return;
  Frame& frame = thread.stack.top();
  if (!frame.ticket) frame.ticket = ticket;
  const size_t slot = ticket % kTicketsKept;
  if (tickets_.size() <= slot) tickets_.resize(slot + 1);
  tickets_[slot] = {ticket, reference_to(frame)};
}

std::optional<CallRef> Attributor::redeem(uint32_t ticket) const {
  if (!ticket) return std::nullopt;
  const size_t slot = ticket % kTicketsKept;
  if (slot < tickets_.size() && tickets_[slot].first == ticket) return tickets_[slot].second;
  for (const Thread* caller : callers_) {  // a long call may have outlived the table
    const auto index = caller->stack.find(
        [&](const Frame& frame) { return frame.known() && frame.ticket == ticket; });
    if (index) return reference_to(caller->stack.at(*index));
  }
  return std::nullopt;
}

std::optional<CallRef> Attributor::latest_call(const Thread& helper, const Site& site) const {
  const auto matches = [&](const Site& other) {
    return other.op == site.op && other.shape == site.shape;
  };
  for (const Thread* caller : callers_) {
    const auto index = caller->stack.find(
        [&](const Frame& frame) { return frame.kind == Kind::kCall && matches(frame.call.site); });
    if (index && caller != &helper) return reference_to(caller->stack.at(*index));
  }
  for (size_t age = 1; age <= std::min(ended_count_, ended_.size()); ++age) {
    const CallRef& ended = ended_[(ended_count_ - age) % ended_.size()];
    if (matches(ended.site)) return ended;
  }
  return std::nullopt;
}

void Attributor::begin_help(Thread& thread, const Input& input) {
  const std::optional<CallRef> helped = redeem(input.first);
  Frame& frame = push(thread, helped ? Kind::kHelp : Kind::kUnknownHelp, input.time);
  thread.last_helped = helped ? helped->tid : 0;
  if (helped) work_for(*helped, frame);
}

void Attributor::begin_help_by_op(Thread& thread, const Input& input) {
  Frame& frame = push(thread, Kind::kHelp, input.time);
  frame.by_op = true;
  frame.call.iteration = iteration_for(thread);
  frame.call.site = {input.first, input.second, thread.phase,
                     names_.intern_path(frame.call.site.path, input.first)};
}

void Attributor::end_help(Thread& thread, uint64_t time) {
  CallStack& stack = thread.stack;
  if (!stack.empty() && !stack.top().known()) return give_up_one(thread, time);
  const auto index = stack.find([](const Frame& frame) { return frame.is_help(); });
  if (!index) {
    sink_.on_mishap({Mishap::Fate::kUnmatched, 1, Mishap::Misuse::kEndWithoutBegin, Mishap::kHelp});
    return;
  }
  cut_short_above(thread, *index, time);
  if (!stack.top().known()) return give_up_one(thread, time);
  if (Frame& help = stack.top(); help.by_op) {
    const std::optional<CallRef> helped = latest_call(thread, help.call.site);
    if (!helped) return give_up_one(thread, time);  // its call is lost, or has not begun
    work_for(*helped, help);
    thread.last_helped = helped->tid;
  }
  // Help for the thread's own call is scaled later, with the rest of that call.
  const bool own = stack.top().call.tid == thread.tid && open_call(stack.top());
  deliver_help(thread, close(thread, *index, time, !own));
}

Frame* Attributor::open_call(const Frame& help) const {
  const auto owner = threads_.find(help.call.tid);
  if (owner == threads_.end()) return nullptr;
  const CallStack& stack = owner->second.stack;
  const auto index = stack.find(
      [&](const Frame& frame) { return frame.kind == Kind::kCall && frame.serial == help.serial; });
  return index ? &stack.at(*index) : nullptr;
}

void Attributor::deliver_help(const Thread& helper, Frame& help) {
  Call& done = help.call;
  Frame* open = open_call(help);
  // A pool's first thread is often the caller itself. It is then no worker, and took no time out.
  const bool own = helper.tid == done.tid;
  if (open && own) {
    open->own += help.own;
    open->of_nested += help.of_nested;
  } else if (open) {
    open->of_nested.ns += help.of_nested.ns;  // and is scaled already
  }
  if (open && own && open == &helper.stack.top()) {
    open->call.nested_wall_ns -= minus_or_zero(done.wall_ns, done.nested_wall_ns);
    open->call.recursed_wall_ns += done.recursed_wall_ns;
  }

  Call late;
  Call& call = open ? open->call : late;
  call.self += done.self;
  call.waiting += done.waiting;
  call.spin_ns += done.spin_ns;
  call.nested += done.nested;
  call.recursed += done.recursed;
  call.partial |= done.partial | done.skipped;
  call.sampled |= done.sampled;
  call.scaled |= done.scaled;
  std::array<float, kMaxEvents> helpers_variance = done.variance;
  Counts helpers_own = done.self;
  Counts helpers_waiting = done.waiting;
  for (const WorkerShare& share : done.workers) {
    WorkerShare& kept = call.share_of(share.tid);
    kept.counts += share.counts;
    kept.waiting += share.waiting;
    for (size_t event = 0; event < layout_.count; ++event) {
      helpers_own[event] -= share.counts[event];
      helpers_waiting[event] -= share.waiting[event];
      helpers_variance[event] -= share.variance[event];
      kept.variance[event] += share.variance[event];
    }
  }
  for (size_t event = 0; event < layout_.count && done.sampled; ++event) {
    call.variance[event] += done.variance[event];
    if (!own) call.share_of(helper.tid).variance[event] += std::max(helpers_variance[event], 0.0F);
  }
  if (!own) {
    call.share_of(helper.tid).counts += helpers_own;
    call.share_of(helper.tid).waiting += helpers_waiting;
  }
  if (open) return;

  late.partial = done.partial;  // what it skipped, its call skipped too
  late.site = done.site;
  late.tid = done.tid;
  late.iteration = done.iteration;
  deliver_late_help(late);
}

void Attributor::deliver_late_help(Call& late) {
  late.part = Call::Part::kLateHelp;
  sink_.on_call(late);

  late.part = Call::Part::kAboveLateHelp;
  late.nested += std::exchange(late.self, {});
  late.waiting = {};
  late.spin_ns = 0;
  late.variance = {};
  late.workers.clear();
  std::vector<OpId> passed{late.site.op};
  for (PathId path = names_.path(late.site.path).parent; path != kRootPath;
       path = names_.path(path).parent) {
    late.site.op = names_.path(path).op;
    late.site.path = path;
    const bool recursion = std::find(passed.begin(), passed.end(), late.site.op) != passed.end();
    late.recursed = recursion ? late.nested : Counts{};
    passed.push_back(late.site.op);
    sink_.on_call(late);
  }
}

}  // namespace opstat::profile
