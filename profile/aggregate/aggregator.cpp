#include "profile/aggregate/aggregator.h"

#include <utility>

namespace opstat::profile {

namespace {

constexpr size_t kBatch = 64;

void note_calls(InferenceCalls& calls, LabelId phase, uint64_t own_wall_ns) {
  calls.current().has_calls = true;
  if (phase != kNoLabel && phase != calls.current().phase) calls.mislabelled_ns += own_wall_ns;
}

}  // namespace

Aggregator::Aggregator(size_t events, const Names& names, uint64_t start_ns)
    : events_(events),
      names_(names),
      life_({.start_ns = start_ns, .budget = &budget_}),
      last_end_ns_(start_ns),
      outside_since_ns_(start_ns) {}

void Aggregator::write_to(CallLog& log, const auto& write) {
  if (audiences_.empty()) return write(log);
  item_.clear();
  write(item_);
  log.append(item_);
  latest_.append(item_);
}

void Aggregator::add_unstaged(const auto& write) {
  write_to(unstaged_, write);
  if (unstaged_.size() >= kBatch || latest_.size() >= kBatch) flush();
}

InferenceCalls* Aggregator::add(InferenceId inference, const auto& write) {
  constexpr size_t kLongestLog = 8192;    // which is summed in a millisecond or two
  constexpr size_t kMostLogged = 65'536;  // over all the inferences that are open
  if (!inference) {
    write(outside_);
    if (outside_.size() >= kBatch) flush();
    return nullptr;
  }
  const auto open = open_.find(inference);
  if (open == open_.end()) {
    add_unstaged(write);
    return nullptr;
  }
  InferenceCalls::Part& part = open->second.current();
  write_to(part.log, write);
  if (latest_.size() >= kBatch) flush();
  const size_t logs = open_.size() * open->second.parts.size();
  if (part.log.size() >= kLongestLog || part.log.size() * logs >= kMostLogged) {
    (part.earlier ? *part.earlier : part.earlier.emplace(kEveryBreakdown, &budget_)).add(part.log);
    part.log.clear();
  }
  return &open->second;
}

void Aggregator::flush() {
  if (unstaged_.size()) life_.unstaged.add(unstaged_);
  if (outside_.size()) life_.sums_of(life_.outside).tables.add(outside_);
  for (auto& [wanted, audience] : audiences_) {
    Window& window = audience.latest;
    if (latest_.size()) window.unstaged.add(latest_);
    if (outside_.size()) window.sums_of(window.outside).tables.add(outside_);
  }
  for (CallLog* log : {&unstaged_, &latest_, &outside_}) log->clear();
}

void Aggregator::add_time_outside(uint64_t until_ns) {
  if (!open_.empty() || until_ns <= outside_since_ns_) return;
  const uint64_t ns = until_ns - std::exchange(outside_since_ns_, until_ns);
  life_.outside_ns += ns;
  for (auto& [wanted, audience] : audiences_) audience.latest.outside_ns += ns;
}

void Aggregator::on_call(const Call& call) {
  const auto write = [&](CallLog& log) { log.add(call, events_, shapes_); };
  if (call.was_cut) return add_unstaged(write);
  if (InferenceCalls* calls = add(call.inference, write))
    note_calls(*calls, call.site.phase, minus_or_zero(call.wall_ns, call.nested_wall_ns));
}

void Aggregator::on_piece(const Call& piece) {
  constexpr size_t kMostPieces = 65'536;  // for a capture that is not as a daemon writes it
  if (piece.inference == kBetweenInferences) {
    item_.clear();
    item_.add(piece, events_, shapes_);
    life_.sums_of(life_.outside).pieces.add(item_);
    for (auto& [wanted, audience] : audiences_)
      audience.latest.sums_of(audience.latest.outside).pieces.add(item_);
    return;
  }
  const auto open = open_.find(piece.inference);
  if (piece.inference && open == open_.end()) return;
  CallLog& pieces = piece.inference ? open->second.current().pieces : load_pieces_;
  if (pieces.size() < kMostPieces) pieces.add(piece, events_, shapes_);
}

void Aggregator::on_plain_calls(const PlainCalls& calls) {
  InferenceCalls* open = add(calls.inference, [&](CallLog& log) { log.add(calls, shapes_); });
  if (!open) return;
  uint64_t own_wall_ns = 0;
  if (calls.context.phase != open->current().phase) {
    for (const PlainCall& call : calls.calls) own_wall_ns += call.own_wall_ns();
  }
  note_calls(*open, calls.context.phase, own_wall_ns);
}

void Aggregator::on_remainder(const Remainder& remainder) {
  add(remainder.inference, [&](CallLog& log) { log.add(remainder, events_); });
  if (open_.empty()) after_inferences_ += remainder.outside_ops;
}

void Aggregator::on_sample(const Sample& sample) {
  add(sample.inference, [&](CallLog& log) { log.add(sample); });
}

void Aggregator::on_inference_begin(const Inference& inference) {
  add_time_outside(inference.begin_ns);
  after_inferences_ = {};
  if (inference.ends_load) {
    flush();
    std::vector<const InferenceCalls*> open;
    open.reserve(open_.size());
    for (const auto& [id, calls] : open_) open.push_back(&calls);
    life_.end_load(inference.begin_ns, load_pieces_, open);
    for (auto& [wanted, audience] : audiences_) {
      audience.hand_out();
      for (auto& [id, viewer] : audience.viewers)
        viewer.earlier.end_load(inference.begin_ns, load_pieces_, open);
    }
    load_pieces_ = {};
    open_.clear();
  }
  last_begun_ = inference.id;
  (open_[inference.id] = std::exchange(spare_, {})).restart(inference.phase);
}

void Aggregator::on_phase(InferenceId inference, LabelId phase) {
  if (const auto open = open_.find(inference); open != open_.end()) open->second.enter(phase);
}

void Aggregator::on_inference_end(const Inference& inference, bool whole) {
  last_end_ns_ = std::max(last_end_ns_, inference.end_ns);
  outside_since_ns_ = std::max(outside_since_ns_, inference.end_ns);
  auto ended = open_.extract(inference.id);
  if (!ended) return;
  spare_ = std::move(ended.mapped());
  life_.add(inference, whole, spare_);
  const auto saw_it_begin = [&](const auto& entry) {
    return entry.second.first_inference <= inference.id;
  };
  for (auto& [wanted, audience] : audiences_) {
    if (std::ranges::all_of(audience.viewers, saw_it_begin)) {
      audience.latest.add(inference, whole, spare_);
      continue;
    }
    for (auto& entry : audience.viewers) {
      if (saw_it_begin(entry)) entry.second.earlier.add(inference, whole, spare_);
    }
  }
  spare_.restart(kNoLabel);
}

void Aggregator::on_marker_error(const MarkerError& error) {
  life_.add(error);
  for (auto& [wanted, audience] : audiences_) audience.latest.add(error);
}

void Aggregator::Audience::hand_out() {
  Window shared = std::exchange(latest, Window(latest.options));
  if (viewers.size() == 1) return viewers.begin()->second.earlier.add(std::move(shared));
  for (auto& [id, viewer] : viewers) viewer.earlier.add(shared);
}

void Aggregator::add_viewer(ViewerId id, uint64_t start_ns, BreakdownMask wanted) {
  flush();
  add_time_outside(start_ns);
  const Window empty({start_ns, true, wanted, &budget_});
  Audience& audience = audiences_.try_emplace(wanted, Audience{empty, {}}).first->second;
  audience.hand_out();
  audience.viewers.insert_or_assign(id, Viewer{empty, last_begun_ + 1});
}

void Aggregator::remove_viewer(ViewerId id) {
  flush();
  for (auto& [wanted, audience] : audiences_) audience.viewers.erase(id);
  std::erase_if(audiences_, [](const auto& entry) { return entry.second.viewers.empty(); });
}

Snapshot Aggregator::take(ViewerId id, uint64_t now_ns) {
  flush();
  add_time_outside(now_ns);
  const uint64_t after_ns = open_.empty() ? minus_or_zero(now_ns, last_end_ns_) : 0;
  for (auto& [wanted, audience] : audiences_) {
    const auto found = audience.viewers.find(id);
    if (found == audience.viewers.end()) continue;
    audience.hand_out();
    Window& window = found->second.earlier;
    Window::Options next = window.options;
    next.start_ns = now_ns;
    return {std::exchange(window, Window(next)), {}, shapes_.entries(), names_, after_ns};
  }
  Snapshot snapshot{life_, {}, shapes_.entries(), names_, after_ns, after_inferences_};
  for (const auto& [inference, calls] : open_) snapshot.open.push_back(calls);
  return snapshot;
}

bool Aggregator::merge_some() {
  if (life_.merge_some()) return true;
  for (auto& [wanted, audience] : audiences_) {
    if (audience.latest.merge_some()) return true;
    for (auto& [id, viewer] : audience.viewers) {
      if (viewer.earlier.merge_some()) return true;
    }
  }
  return false;
}

void Aggregator::finish() {
  flush();
  spare_ = {};
  for (CallLog* log : {&unstaged_, &latest_, &outside_, &item_}) *log = {};
}

}  // namespace opstat::profile
