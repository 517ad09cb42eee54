#include "client/model/tail/histograms.h"

#include <cmath>

#include "client/model/phases.h"

namespace opstat::client {
namespace {

constexpr size_t kMostThreadsInCalls = 8192;

int bucket_of(uint64_t wall_ns) {
  constexpr double kPerOctave = 16;
  return static_cast<int>(kPerOctave * std::log2(static_cast<double>(wall_ns) + 1));
}

void add_buckets(const CallHistograms::Buckets& added, CallHistograms::Buckets& to) {
  for (const auto& [bucket, group] : added) to[bucket].add(group, 1);
}

}  // namespace

CallHistograms::Nested CallHistograms::with_nested(const profile::Call& call,
                                                   std::optional<size_t> cpu_time) {
  const size_t depth = track_.names.path(call.site.path).depth;
  if (nested_.size() > kMostThreadsInCalls) nested_.clear();  // most have ended inside one
  std::vector<Nested>& open = nested_[call.tid];
  Nested all = depth + 1 < open.size() ? open[depth + 1] : Nested{};
  if (all.wall_ns != call.nested_wall_ns) {  // the capture lacks some of them
    all = {0, cpu_time ? std::min(call.nested[*cpu_time], call.nested_wall_ns) : 0, {}};
  }
  all.wall_ns = call.wall_ns;
  if (cpu_time) all.busy_ns = std::min(call.wall_ns, all.busy_ns + busiest_ns(call, *cpu_time));
  all.waiting += call.waiting;

  open.resize(depth + 1);
  open[depth].wall_ns += all.wall_ns;
  open[depth].busy_ns += all.busy_ns;
  open[depth].waiting += all.waiting;
  if (depth <= 1) nested_.erase(call.tid);  // nothing is around it
  return all;
}

void CallHistograms::on_call(const profile::Call& call) {
  if (call.part != profile::Call::Part::kWhole) return;
  const size_t slots = track_.window.places();
  const std::optional<size_t> cpu_time = place_of_cpu_time(*track_.state);
  const Nested all = with_nested(call, cpu_time);
  if (phase_ && !is_phase(track_.names.label(call.site.phase), *phase_)) return;
  ByOp& ops = first_inferences_.contains(call.inference) ? early_ : steady_;
  CallGroup& group = ops[call.site.op][bucket_of(call.wall_ns)];
  group.calls += 1;
  group.wall_ns += static_cast<double>(call.wall_ns);
  group.shape = call.site.shape;
  group.counts.resize(slots);
  const profile::Role role = track_.names.op(call.site.op).role;
  for (size_t slot = 0; slot < slots; ++slot) {
    const CallQuality quality = quality_of(call, slot, role);
    if (!is_whole(quality)) continue;
    const uint64_t count =
        profile::minus_or_zero(call.self[slot] + call.nested[slot], all.waiting[slot]);
    group.counts[slot].add({static_cast<double>(count), 1, quality}, 1);
    if (slot == cpu_time)
      group.off_cpu_ns.add({static_cast<double>(call.wall_ns - all.busy_ns), 1, quality}, 1);
  }
}

void CallHistograms::on_inference_begin(const profile::Inference& inference) {
  if (inference.first) first_inferences_.insert(inference.id);
  if (!inference.ends_load) return;
  for (const auto& [op, buckets] : std::exchange(steady_, {})) add_buckets(buckets, early_[op]);
}

void CallHistograms::on_inference_end(const profile::Inference& inference, bool /*whole*/) {
  first_inferences_.erase(inference.id);
}

CallHistograms::ByOp CallHistograms::take(bool all) {
  ByOp ops = std::exchange(steady_, {});
  for (const auto& [op, buckets] : std::exchange(early_, {})) {
    if (all || !ops.contains(op)) add_buckets(buckets, ops[op]);
  }
  return ops;
}

}  // namespace opstat::client
