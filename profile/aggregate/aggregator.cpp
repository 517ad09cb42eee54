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

InferenceCalls* Aggregator::add_repeatable(InferenceId inference, const auto& write) {
  InferenceCalls* calls = add(inference, write);
  if (!calls || !calls->series.number || calls->is_too_long_to_repeat) return calls;
  CallLog& log = calls->current().to_repeat;
  write(log);
  calls->is_too_long_to_repeat = log.size() * calls->parts.size() >
                                 StandIns::kMostEntries / std::min<size_t>(open_.size(), 16);
  return calls;
}

bool Aggregator::is_unmarked(InferenceId inference) const {
  const auto open = open_.find(inference);
  return open != open_.end() && open->second.series.is_unmarked;
}

void Aggregator::add_stand_in(const PhaseLogs& calls, uint64_t before, uint64_t times,
                              bool is_late) {
  life_.add_again(calls, before, times);
  if (is_late) return;
  for (auto& [wanted, audience] : audiences_) {
    audience.for_windows_of(owed_for_,
                            [&](Window& window) { window.add_again(calls, before, times); });
  }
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
  // The stand-in has the calls that the program marks itself, too.
  if (is_unmarked(call.inference)) {
    Remainder rest;
    rest.inference = call.inference;
    rest.outside_ops = call.self;
    return on_remainder(rest);
  }
  if (InferenceCalls* calls = add_repeatable(call.inference, write))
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
  if (is_unmarked(calls.inference)) return CallSink::on_plain_calls(calls);
  InferenceCalls* open =
      add_repeatable(calls.inference, [&](CallLog& log) { log.add(calls, shapes_); });
  if (!open) return;
  uint64_t own_wall_ns = 0;
  if (calls.context.phase != open->current().phase) {
    for (const PlainCall& call : calls.calls) own_wall_ns += call.own_wall_ns();
  }
  note_calls(*open, calls.context.phase, own_wall_ns);
}

void Aggregator::on_remainder(const Remainder& remainder) {
  // The stand-in's calls have their threads' shares of an unmarked inference.
  const uint32_t tid = is_unmarked(remainder.inference) ? 0 : remainder.tid;
  add(remainder.inference, [&](CallLog& log) { log.add(remainder, tid, events_); });
  if (open_.empty()) after_inferences_ += remainder.outside_ops;
}

void Aggregator::on_sample(const Sample& sample) {
  if (!is_unmarked(sample.inference))
    add_repeatable(sample.inference, [&](CallLog& log) { log.add(sample); });
}

void Aggregator::on_inference_begin(const Inference& inference) {
  add_time_outside(inference.begin_ns);
  after_inferences_ = {};
  if (inference.ends_load) {
    flush();
    stand_ins_.finish();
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
  InferenceCalls& calls = open_[inference.id] = std::exchange(spare_, {});
  calls.restart(inference.phase);
  calls.series = inference.series.number && !inference.first ? inference.series : Series{};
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
  for (auto& [wanted, audience] : audiences_)
    audience.for_windows_of(inference.id,
                            [&](Window& each) { each.add(inference, whole, spare_); });
  if (whole && spare_.series.number) end_in_series(inference);
  spare_.restart(kNoLabel);
}

void Aggregator::end_in_series(const Inference& inference) {
  const uint8_t series = spare_.series.number;
  if (!spare_.series.is_unmarked) {
    if (spare_.is_too_long_to_repeat) return stand_ins_.replace(series, std::nullopt);
    return stand_ins_.replace(series, spare_.take_stand_in(inference));
  }
  if (inference.id >= first_seen_by_all_) return stand_ins_.add_unmarked(series);
  stand_ins_.flush();
  stand_ins_.add_unmarked(series);
  owed_for_ = inference.id;
  stand_ins_.flush();
  owed_for_ = UINT64_MAX;
}

void Aggregator::Audience::for_windows_of(InferenceId inference,
                                          const std::function<void(Window&)>& visit) {
  const auto saw_it_begin = [&](const auto& entry) {
    return entry.second.first_inference <= inference;
  };
  if (std::ranges::all_of(viewers, saw_it_begin)) return visit(latest);
  for (auto& entry : viewers) {
    if (saw_it_begin(entry)) visit(entry.second.earlier);
  }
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
  stand_ins_.flush();
  first_seen_by_all_ = last_begun_ + 1;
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
  stand_ins_.flush();
  add_time_outside(now_ns);
  const uint64_t after_ns = open_.empty() ? minus_or_zero(now_ns, last_end_ns_) : 0;
  for (auto& [wanted, audience] : audiences_) {
    const auto found = audience.viewers.find(id);
    if (found == audience.viewers.end()) continue;
    audience.hand_out();
    Window& window = found->second.earlier;
    Window::Options next = window.options;
    next.start_ns = now_ns;
    return {std::exchange(window, Window(next)),
            {},
            shapes_.entries(),
            names_,
            after_ns,
            {},
            stand_ins_.lacking()};
  }
  Snapshot snapshot{
      life_, {}, shapes_.entries(), names_, after_ns, after_inferences_, stand_ins_.lacking()};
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
  stand_ins_.finish();
  spare_ = {};
  for (CallLog* log : {&unstaged_, &latest_, &outside_, &item_}) *log = {};
}

}  // namespace opstat::profile
