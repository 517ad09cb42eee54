#include "client/model/tail/inference_log.h"

#include "client/model/layers.h"
#include "client/model/phases.h"
#include "client/model/view.h"

namespace opstat::client {
namespace {

bool is_slower(const SharedSums& a, const SharedSums& b) { return a->wall_ns > b->wall_ns; }

}  // namespace

void InferenceSums::add(const InferenceSums& later) {
  begin_ns = std::min(begin_ns, later.begin_ns);
  end_ns = std::max(end_ns, later.end_ns);
  wall_ns += later.wall_ns;
  tokens += later.tokens;
  unmarked += later.unmarked;
  cpu_wait_ns += later.cpu_wait_ns;
  for (const auto& [kind, count] : later.kinds) kinds[kind] += count;
  counts.add(later.counts, 1);
  decltype(layers_ns) both;
  std::ranges::merge(std::exchange(layers_ns, {}), later.layers_ns, std::back_inserter(both));
  for (const auto& [layer, ns] : both) {
    if (layers_ns.empty() || layers_ns.back().first != layer) layers_ns.emplace_back(layer, 0);
    layers_ns.back().second += ns;
  }
}

uint64_t InferenceSums::count() const {
  uint64_t all = 0;
  for (const auto& [kind, each] : kinds) all += each;
  return all;
}

void Slowest::add(SharedSums sums) {
  ++seen_;
  heap_.push_back(std::move(sums));
  std::ranges::push_heap(heap_, is_slower);
  if (heap_.size() <= most_) return;
  std::ranges::pop_heap(heap_, is_slower);
  heap_.pop_back();
}

profile::OpId InferenceLog::layer_of(const profile::Site& site) {
  if (site.path <= profile::kOtherPath) return site.op;
  const auto [entry, added] = layers_.try_emplace(site.path);
  if (!added) return entry->second;
  const profile::Names& names = track_.names;
  std::vector<profile::OpId> ops;
  for (profile::PathId at = site.path; at != profile::kRootPath; at = names.path(at).parent)
    ops.insert(ops.begin(), names.path(at).op);
  return entry->second = ops[layer_among(ops.size(), [&](size_t index) {
           return static_cast<v1::Op::Role>(names.op(ops[index]).role);
         })];
}

void InferenceLog::on_call(const profile::Call& call) {
  if (!call.was_cut) add_call(call);
}

void InferenceLog::add_call(const profile::Call& call) {
  const auto found = open_.find(call.inference);
  if (found == open_.end() || call.part == profile::Call::Part::kAboveLateHelp) return;
  Open& open = found->second;
  const uint64_t own_ns = profile::minus_or_zero(call.wall_ns, call.nested_wall_ns);
  open.layers_ns[layer_of(call.site)] += own_ns;
  for (size_t slot = 0; slot < track_.window.places(); ++slot) {
    open.counts[slot] += profile::minus_or_zero(call.self[slot], call.waiting[slot]);
    // Estimated times only move counts between the ops of one inference.
    open.qualities[slot] =
        weaker(open.qualities[slot], quality_of(call, slot, profile::Role::kLayer));
  }
  if (const std::optional<size_t> cpu_time = place_of_cpu_time(*track_.state))
    open.busy_ns += std::min(own_ns, busiest_ns(call, *cpu_time));
  open.caller = call.tid;
  if (call.site.shape != profile::kNoLabel && call.begin_ns < open.shape_begin_ns) {
    open.shape = call.site.shape;
    open.shape_begin_ns = call.begin_ns;
  }
}

void InferenceLog::on_remainder(const profile::Remainder& remainder) {
  const auto found = open_.find(remainder.inference);
  if (found == open_.end()) return;
  Open& open = found->second;
  open.counts += remainder.outside_ops + remainder.unattributed;
  for (size_t slot = 0; slot < track_.window.places(); ++slot) {
    if (remainder.variance[slot] > 0)
      open.qualities[slot] = weaker(open.qualities[slot], CallQuality::kSampled);
  }
  if (const std::optional<size_t> cpu_time = place_of_cpu_time(*track_.state))
    open.outside_ops_ns[remainder.tid] += remainder.outside_ops[*cpu_time];
}

void InferenceLog::on_inference_begin(const profile::Inference& inference) {
  if (inference.ends_load) {
    open_.clear();
    kept_ = {Slowest(most_)};
  }
  open_[inference.id];
}

InferenceSums InferenceLog::sums_of(const profile::Inference& inference, const Open& open) const {
  InferenceSums sums{inference.begin_ns,
                     inference.end_ns,
                     inference.wall_ns(),
                     inference.tokens,
                     inference.cpu_wait_ns,
                     inference.request,
                     {{{inference.longest_part().phase, inference.first}, 1}},
                     {},
                     {open.layers_ns.begin(), open.layers_ns.end()}};
  std::ranges::sort(sums.layers_ns);
  sums.unmarked = inference.series.is_unmarked;
  if (sums.unmarked) sums.layers_ns.clear();
  CallGroup& group = sums.counts;
  group.calls = 1;
  group.wall_ns = static_cast<double>(sums.wall_ns);
  group.shape = open.shape;
  group.counts.resize(track_.window.places());
  for (size_t slot = 0; slot < group.counts.size(); ++slot) {
    if (!is_whole(open.qualities[slot])) continue;
    group.counts[slot] = {static_cast<double>(open.counts[slot]), 1, open.qualities[slot]};
    if (slot != place_of_cpu_time(*track_.state)) continue;
    uint64_t between_ops_ns = 0;
    for (const auto& [tid, ns] : open.outside_ops_ns) {
      if (tid == open.caller || !open.caller) between_ops_ns = std::max(between_ops_ns, ns);
    }
    const uint64_t off_ns = profile::minus_or_zero(sums.wall_ns, open.busy_ns + between_ops_ns);
    group.off_cpu_ns = {static_cast<double>(off_ns), 1, open.qualities[slot]};
  }
  return sums;
}

void InferenceLog::on_inference_end(const profile::Inference& inference, bool whole) {
  constexpr size_t kMostKinds = 64;
  const auto ended = open_.extract(inference.id);
  const InferenceSums::Kind kind{inference.longest_part().phase, inference.first};
  const auto is_chosen = [&](const profile::Inference::Part& part) {
    return !query_.phase || is_phase(track_.names.label(part.phase), *query_.phase);
  };
  if (!ended || !whole ||
      !(is_chosen(inference.longest_part()) || std::ranges::any_of(inference.parts, is_chosen)))
    return;
  InferenceSums made = sums_of(inference, ended.mapped());
  if (kept_.kinds.size() >= kMostKinds && !kept_.kinds.contains(kind))
    made.kinds = {{{profile::kOtherLabel, inference.first}, 1}};
  const auto sums = std::make_shared<const InferenceSums>(std::move(made));

  OfKind& of_kind =
      kept_.kinds.try_emplace(sums->kinds.begin()->first, OfKind{Slowest(most_)}).first->second;
  add_to_sample(sums, of_kind.seen++, of_kind.sample);
  if (!sums->unmarked) add_to_sample(sums, of_kind.marked_seen++, of_kind.marked_sample);
  // With --tail or a page, the filter is for ops.
  if (query_.breakdown().is_of_inferences() && !matches(sums->request, query_.filter)) return;
  of_kind.slowest.add(sums);
  if (query_.format == Format::kHtml) add_to_timeline(sums);
  if (query_.by == kByRequest && !sums->request.empty()) add_to_request(*sums);
}

void InferenceLog::add_to_sample(const SharedSums& sums, uint64_t before,
                                 std::vector<SharedSums>& sample) {
  constexpr size_t kSampled = 101;
  if (before < kSampled) return sample.push_back(sums);
  const uint64_t place = std::uniform_int_distribution<uint64_t>(0, before)(random_);
  if (place < kSampled) sample[place] = sums;
}

void InferenceLog::add_to_timeline(const SharedSums& sums) {
  std::vector<SharedSums>& slots = kept_.timeline;
  if (kept_.in_last_slot++ < kept_.in_each_slot) {
    slots.back() = std::min(slots.back(), sums, is_slower);
    return;
  }
  if (slots.size() == kMostInTimeline) {
    for (size_t index = 0; index < kMostInTimeline / 2; ++index)
      slots[index] = std::min(slots[2 * index], slots[2 * index + 1], is_slower);
    slots.resize(kMostInTimeline / 2);
    kept_.in_each_slot *= 2;
  }
  slots.push_back(sums);
  kept_.in_last_slot = 1;
}

void InferenceLog::add_to_request(const InferenceSums& sums) {
  std::list<InferenceSums>& open = kept_.open_requests;
  if (const auto known = kept_.by_id.find(sums.request); known != kept_.by_id.end()) {
    known->second->add(sums);
    return open.splice(open.end(), open, known->second);
  }
  kept_.by_id[sums.request] = open.insert(open.end(), sums);
  if (open.size() <= kMostOpenRequests) return;
  kept_.by_id.erase(open.front().request);
  ++kept_.request_lengths[open.front().count()];
  kept_.requests.add(std::make_shared<const InferenceSums>(std::move(open.front())));
  open.pop_front();
}

Slowest InferenceLog::slowest_requests() const {
  Slowest all = kept_.requests;
  for (const InferenceSums& sums : kept_.open_requests)
    all.add(std::make_shared<const InferenceSums>(sums));
  return all;
}

uint64_t InferenceLog::median_request() const {
  std::map<uint64_t, uint64_t> lengths = kept_.request_lengths;
  for (const InferenceSums& sums : kept_.open_requests) ++lengths[sums.count()];
  uint64_t shorter = 0;
  for (const auto& [length, requests] : lengths) {
    shorter += requests;
    if (2 * shorter >= kept_.requests.seen() + kept_.open_requests.size()) return length;
  }
  return 0;
}

}  // namespace opstat::client
