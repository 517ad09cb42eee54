#include "profile/aggregate/aggregator.h"

#include <utility>

namespace opstat::profile {

Aggregator::Aggregator(size_t events, const Names& names, uint64_t start_ns, bool restarts)
    : events_(events),
      names_(names),
      restarts_(restarts),
      unstaged_(events, names, unstaged_tables_),
      first_(events, names, window_.first.tables),
      steady_(events, names, window_.steady.tables),
      steady_pieces_(events, names, window_.steady.pieces) {
  window_.start_ns = start_ns;
}

void Aggregator::OpenInference::add_to(Batch& batch) const {
  for (const Call& call : calls) batch.add(call);
  for (size_t first = 0; const auto& [context, count] : plain_runs) {
    batch.add(PlainCalls{context, 0, std::span(plain_calls).subspan(first, count)});
    first += count;
  }
  for (const Remainder& remainder : remainders) batch.add(remainder);
  for (const Sample& sample : samples) batch.add(sample);
}

void Aggregator::OpenInference::clear_lists() {
  calls.clear();
  plain_runs.clear();
  plain_calls.clear();
  remainders.clear();
  samples.clear();
  bytes = 0;
}

void Aggregator::OpenInference::add_whole_to(Batch& batch) const {
  add_to(batch);
  if (!earlier) return;
  earlier->batch.flush();
  batch.add(earlier->tables);
}

Aggregator::OpenInference* Aggregator::with_room(InferenceId id, size_t bytes) {
  constexpr size_t kMostBytes = size_t{2} << 20;  // over all that are open
  const auto found = open_.find(id);
  if (found == open_.end()) return nullptr;
  OpenInference& open = found->second;
  if (open.bytes * open_.size() > kMostBytes) {
    if (!open.earlier) open.earlier = std::make_unique<OpenInference::Sums>(events_, names_);
    open.add_to(open.earlier->batch);
    open.clear_lists();
  }
  open.bytes += bytes;
  return &open;
}

void Aggregator::on_call(const Call& call) {
  OpenInference* open =
      call.was_cut
          ? nullptr
          : with_room(call.inference, sizeof call + call.workers.size() * sizeof(WorkerShare));
  if (open) open->calls.push_back(call);
  if (!open || restarts_) unstaged_.add(call);
}

void Aggregator::on_piece(const Call& piece) {
  constexpr size_t kMostPieces = 65'536;  // for a capture that is not as a daemon writes it
  const auto open = open_.find(piece.inference);
  if (piece.inference && open == open_.end()) return;
  std::vector<Call>& pieces = piece.inference ? open->second.pieces : load_pieces_;
  if (pieces.size() < kMostPieces) pieces.push_back(piece);
}

void Aggregator::add_pieces(const std::vector<Call>& pieces, Stage& stage) const {
  Batch batch(events_, names_, stage.pieces);
  for (const Call& piece : pieces) batch.add(piece);
  batch.flush();
}

void Aggregator::on_plain_calls(const PlainCalls& calls) {
  OpenInference* open = with_room(calls.inference, sizeof calls + calls.calls.size_bytes());
  if (open) {
    open->plain_runs.emplace_back(calls.context, calls.calls.size());
    open->plain_calls.insert(open->plain_calls.end(), calls.calls.begin(), calls.calls.end());
  }
  if (!open || restarts_) unstaged_.add(calls);
}

void Aggregator::on_remainder(const Remainder& remainder) {
  OpenInference* open = with_room(remainder.inference, sizeof remainder);
  if (open) open->remainders.push_back(remainder);
  if (!open || restarts_) unstaged_.add(remainder);
}

void Aggregator::on_sample(const Sample& sample) {
  OpenInference* open = with_room(sample.inference, sizeof sample);
  if (open) open->samples.push_back(sample);
  if (!open || restarts_) unstaged_.add(sample);
}

void Aggregator::on_inference_begin(const Inference& inference) {
  if (inference.ends_load) {
    window_.load = {all(), {}, {}, {}};
    add_pieces(std::exchange(load_pieces_, {}), window_.load);
    window_.load.wall_ns.add(minus_or_zero(inference.begin_ns, window_.start_ns));
    window_.first = window_.steady = {};
    if (!restarts_) unstaged_tables_ = {};
    open_.clear();
  }
  open_[inference.id] = std::exchange(spare_, {});
}

void Aggregator::on_inference_end(const Inference& inference, bool whole) {
  auto ended = open_.extract(inference.id);
  if (!ended) return;
  spare_ = std::move(ended.mapped());
  if (whole || !restarts_)
    spare_.add_whole_to(!whole ? unstaged_ : inference.first ? first_ : steady_);
  if (whole && inference.first) add_pieces(spare_.pieces, window_.first);
  for (size_t index = 0; whole && !inference.first && index < spare_.pieces.size(); ++index)
    steady_pieces_.add(spare_.pieces[index]);
  spare_.pieces.clear();
  spare_.clear_lists();
  spare_.earlier.reset();
  if (!whole) {
    ++window_.spoiled_inferences;
    return;
  }
  if (inference.first) first_.flush();  // few more will come
  Stage& stage = inference.first ? window_.first : window_.steady;
  const uint64_t ns = minus_or_zero(inference.end_ns, inference.begin_ns);
  stage.wall_ns.add(ns);
  constexpr size_t kMostPhases = 16;
  auto& phases = stage.wall_ns_by_phase;
  const bool fits = phases.size() < kMostPhases || phases.contains(inference.phase);
  phases[fits ? inference.phase : kOtherLabel].add(ns);
}

void Aggregator::on_marker_error(const MarkerError& error) {
  if (error.outcome == MarkerError::Outcome::kLost) window_.lost_calls += error.count;
  if (error.outcome == MarkerError::Outcome::kUnmatched) window_.unmatched_markers += error.count;
  if (error.outcome == MarkerError::Outcome::kIncomplete) window_.incomplete_calls += error.count;
  if (error.misuse != MarkerError::Misuse::kNone) {
    window_.misuses[{error.misuse, error.op}] += error.count;
  }
}

void Aggregator::set_events(size_t events) {
  events_ = events;
  for (Batch* batch : {&unstaged_, &first_, &steady_, &steady_pieces_}) batch->set_events(events);
  for (auto& [id, open] : open_) {
    if (open.earlier) open.earlier->batch.set_events(events);
  }
}

const Window& Aggregator::window() {
  for (Batch* batch : {&unstaged_, &first_, &steady_, &steady_pieces_}) batch->flush();
  return window_;
}

Tables Aggregator::all(bool brief) {
  window();
  Tables all;
  all.merge(unstaged_tables_, brief);
  if (restarts_) return all;
  for (const Stage* stage : {&window_.load, &window_.first, &window_.steady})
    all.merge(stage->tables, brief);
  Batch of_open(events_, names_, all);
  for (const auto& [id, open] : open_) open.add_whole_to(of_open);
  of_open.flush();
  return all;
}

void Aggregator::finish() {
  window();
  spare_ = {};
}

size_t Aggregator::rows() const {
  return unstaged_tables_.size() + window_.load.tables.size() + window_.first.tables.size() +
         window_.steady.tables.size();
}

void Aggregator::restart(uint64_t start_ns) {
  window();
  window_ = {};
  unstaged_tables_ = {};
  window_.start_ns = start_ns;
}

}  // namespace opstat::profile
