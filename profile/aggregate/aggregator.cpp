#include "profile/aggregate/aggregator.h"

#include <utility>

namespace opstat::profile {

Aggregator::Aggregator(size_t events, const Names& names, uint64_t start_ns)
    : events_(events), names_(names), life_({.start_ns = start_ns, .budget = &budget_}) {}

void Aggregator::add(InferenceId inference, const auto& write) {
  constexpr size_t kBatch = 64;
  constexpr size_t kLongestLog = 8192;    // which is summed in a millisecond or two
  constexpr size_t kMostLogged = 65'536;  // over all the inferences that are open
  const auto open = open_.find(inference);
  CallLog& log = open == open_.end() ? unstaged_ : open->second.log;
  if (audiences_.empty()) {
    write(log);
  } else {
    item_.clear();
    write(item_);
    log.append(item_);
    latest_.append(item_);
  }
  if (unstaged_.size() >= kBatch || latest_.size() >= kBatch) flush();
  if (open == open_.end() || (log.size() < kLongestLog && log.size() * open_.size() < kMostLogged))
    return;
  std::optional<Tables>& earlier = open->second.earlier;
  (earlier ? *earlier : earlier.emplace(kEveryBreakdown, &budget_)).add(log);
  log.clear();
}

void Aggregator::flush() {
  if (unstaged_.size()) life_.unstaged.add(unstaged_);
  unstaged_.clear();
  if (!latest_.size()) return;
  for (auto& [wanted, audience] : audiences_) audience.latest.unstaged.add(latest_);
  latest_.clear();
}

void Aggregator::on_call(const Call& call) {
  add(call.was_cut ? 0 : call.inference, [&](CallLog& log) { log.add(call, events_, shapes_); });
}

void Aggregator::on_piece(const Call& piece) {
  constexpr size_t kMostPieces = 65'536;  // for a capture that is not as a daemon writes it
  const auto open = open_.find(piece.inference);
  if (piece.inference && open == open_.end()) return;
  CallLog& pieces = piece.inference ? open->second.pieces : load_pieces_;
  if (pieces.size() < kMostPieces) pieces.add(piece, events_, shapes_);
}

void Aggregator::on_plain_calls(const PlainCalls& calls) {
  add(calls.inference, [&](CallLog& log) { log.add(calls, shapes_); });
}

void Aggregator::on_remainder(const Remainder& remainder) {
  add(remainder.inference, [&](CallLog& log) { log.add(remainder, events_); });
}

void Aggregator::on_sample(const Sample& sample) {
  add(sample.inference, [&](CallLog& log) { log.add(sample); });
}

void Aggregator::on_inference_begin(const Inference& inference) {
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
  open_[inference.id] = std::exchange(spare_, {});
}

void Aggregator::on_inference_end(const Inference& inference, bool whole) {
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
  spare_.log.clear();
  spare_.pieces.clear();
  spare_.earlier.reset();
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
  for (auto& [wanted, audience] : audiences_) {
    const auto found = audience.viewers.find(id);
    if (found == audience.viewers.end()) continue;
    audience.hand_out();
    Window& window = found->second.earlier;
    Window::Options next = window.options;
    next.start_ns = now_ns;
    return {std::exchange(window, Window(next)), {}, shapes_.entries(), names_};
  }
  Snapshot snapshot{life_, {}, shapes_.entries(), names_};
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
  for (CallLog* log : {&unstaged_, &latest_, &item_}) *log = {};
}

}  // namespace opstat::profile
