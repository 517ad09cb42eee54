#include "profile/call.h"

namespace opstat::profile {

void CallSink::on_plain_calls(const PlainCalls& calls) {
  const PlainCalls::Context& context = calls.context;
  Call call;
  call.tid = context.tid;
  call.inference = calls.inference;
  call.partial = context.partial;
  call.sampled = context.sampled;
  for (const uint32_t worker : calls.workers) call.workers.push_back({worker, {}, {}, {}});
  const PlainCalls::Counted* counted = calls.counted.data();
  for (const PlainCall& plain : calls.calls) {
    call.site = {plain.op, plain.shape, context.phase, plain.path};
    call.begin_ns = plain.begin_ns;
    call.wall_ns = plain.wall_ns;
    call.nested_wall_ns = plain.nested_wall_ns;
    for_each_event(context.read, [&](size_t event) {
      call.self[event] = counted->self;
      call.nested[event] = counted++->nested;
    });
    if (const std::optional<size_t> cpu_time = context.cpu_time) {
      call.self[*cpu_time] = calls.self_cpu_ns(plain);
      call.nested[*cpu_time] = calls.nested_cpu_ns(plain);
      for (WorkerShare& share : call.workers) share.counts[*cpu_time] = plain.own_wall_ns();
    }
    on_call(call);
  }
}

}  // namespace opstat::profile
