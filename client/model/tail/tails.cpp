#include "client/model/tail/tails.h"

#include <cmath>

#include "client/model/tail/histograms.h"
#include "client/model/tail/reason.h"

namespace opstat::client {
namespace {

// Visits each bucket that has calls between two ranks, with the share of its calls that are.
template <typename Visit>
void visit_ranks(const CallHistograms::Buckets& buckets, double from, double to, Visit visit) {
  double before = 0;
  for (const auto& [bucket, group] : buckets) {
    const double inside = std::min(to, before + group.calls) - std::max(from, before);
    if (inside > 0) visit(group, inside / group.calls);
    before += group.calls;
  }
}

// Only whole counts go into a mean.
v1::Method method_of(CallQuality quality) {
  if (quality == CallQuality::kExact) return v1::METHOD_EXACT;
  if (quality == CallQuality::kSampled) return v1::METHOD_SAMPLED;
  return quality == CallQuality::kScaled ? v1::METHOD_SCALED : v1::METHOD_ESTIMATED;
}

v1::Tail tail_of(const CallHistograms::Buckets& buckets, double percentile,
                 const profile::Replay::Track& track, const KnownEvents& known) {
  double calls = 0;
  for (const auto& [bucket, group] : buckets) calls += group.calls;
  v1::Tail tail;
  tail.set_calls(static_cast<uint64_t>(calls));
  CallGroup median;
  const double first_median = std::floor(0.4 * (calls - 1));
  visit_ranks(buckets, first_median, std::max(first_median + 1, std::floor(0.6 * calls)),
              [&](const CallGroup& group, double share) { median.add(group, share); });
  *tail.mutable_median() = describe_calls(median, track);

  // By vote, so that one call that was preempted for long does not speak for the others.
  CallGroup slowest;
  std::map<v1::Tail::Reason, double> votes;
  const double slow_calls = std::max(1.0, std::round(calls * (100 - percentile) / 100));
  visit_ranks(buckets, calls - slow_calls, calls, [&](const CallGroup& group, double share) {
    slowest.add(group, share);
    votes[reason_for(describe_calls(group, track), tail.median(), known)] += share * group.calls;
  });
  *tail.mutable_slowest() = describe_calls(slowest, track);
  if (votes.size() > 1) votes.erase(v1::Tail::REASON_UNKNOWN);
  const auto [reason, voters] = *std::max_element(
      votes.begin(), votes.end(), [](const auto& a, const auto& b) { return a.second < b.second; });
  tail.set_reason(reason);
  tail.set_calls_with_reason(static_cast<uint64_t>(std::llround(voters)));
  return tail;
}

void add_tails_of(const profile::Replay::Track& track, const Query& query, v1::Process& process) {
  auto* histograms = track.find_listener<CallHistograms>();
  if (!histograms) return;
  std::map<std::pair<std::string, std::string>, uint32_t> indices;
  for (uint32_t index = 0; const v1::Op& op : process.ops())
    indices[{op.name(), op.type()}] = index++;
  const KnownEvents known(process);
  for (const auto& [id, buckets] : histograms->take(query.stage == v1::STAGE_ALL)) {
    const profile::Op& op = track.names.op(id);
    const auto index = indices.find({op.name, op.type});
    if (index == indices.end()) continue;
    v1::Tail& tail = *process.add_tails() = tail_of(buckets, query.tail, track, known);
    tail.set_op(index->second);
  }
}

}  // namespace

v1::Tail::Calls describe_calls(const CallGroup& group, const profile::Replay::Track& track) {
  const v1::Record::State& state = *track.state;
  v1::Tail::Calls calls;
  calls.set_calls(static_cast<uint64_t>(std::llround(group.calls)));
  calls.set_wall_ns(group.mean_wall_ns());
  if (const auto mean = group.off_cpu_ns.mean()) calls.set_off_cpu_ns(*mean);
  calls.set_shape(track.names.label(group.shape));
  int next = 0;
  profile::for_each_event(state.listed_events(), [&](size_t slot) {
    const int event = next++;
    const CallGroup::Total& total = group.counts[slot];
    const bool sampled = total.quality == CallQuality::kSampled;
    if (!state.process().events(event).available() || total.calls == 0 ||
        (sampled && profile::has(state.badly_sampled(), slot)))
      return;
    v1::Tail::Mean& mean = *calls.add_counts();
    mean.set_event(static_cast<uint32_t>(event));
    mean.set_value(total.sum / total.calls);
    mean.set_method(method_of(total.quality));
    if (!sampled || std::cmp_greater_equal(slot, state.sample_sizes_size())) return;
    const auto size = static_cast<double>(state.sample_sizes(static_cast<int>(slot)));
    if (size > 1)
      mean.set_error(profile::kSigmas * std::sqrt((total.sum + size) * size) / total.calls);
  });
  return calls;
}

profile::Replay::MakeListener listening_for_tails(const Query& query) {
  return [phase = query.phase](const profile::Replay::Track& track) {
    return std::make_unique<CallHistograms>(track, phase);
  };
}

void add_tails(const profile::Replay& replay, const Query& query, v1::Report& report) {
  int index = 0;
  for (const auto& [number, track] : replay.tracks()) {
    if (track.state && track.aggregator)
      add_tails_of(track, query, *report.mutable_processes(index++));
  }
}

}  // namespace opstat::client
