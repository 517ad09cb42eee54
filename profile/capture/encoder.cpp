#include "profile/capture/encoder.h"

#include "opstat/v1/capture.pb.h"

namespace opstat::profile {
namespace {

constexpr int kMostNumbers = 65'536;
// The flight recorder is cut at a block's start, and a killed recorder loses the one under way.
constexpr uint64_t kLongestNs = 100'000'000;

template <typename Number>
EventMask mask_of(const std::array<Number, kMaxEvents>& numbers) {
  EventMask mask = 0;
  for (size_t event = 0; event < kMaxEvents; ++event) mask |= numbers[event] != 0 ? bit(event) : 0;
  return mask;
}

}  // namespace

class Encoder::Columns {
 public:
  void field(uint32_t number) { block.add_layout(number); }
  void field(uint64_t ns) { block.add_times(ns); }
  void field(const Counts& counts) {
    field(mask_of(counts));
    for_each_event(mask_of(counts), [&](size_t event) { block.add_counts(counts[event]); });
  }
  void field(const Fractions& parts) {
    field(mask_of(parts));
    for_each_event(mask_of(parts), [&](size_t event) { block.add_fractions(parts[event]); });
  }

  void some(const auto&... fields) {
    uint32_t present = 0;
    uint32_t next = 0;
    ((present |= is_set(fields) ? bit(next) : 0, ++next), ...);
    field(present);
    next = 0;
    ((has(present, next++) ? field(fields) : void()), ...);
  }

  void span(uint64_t begin_ns, uint64_t wall_ns, std::optional<uint64_t> nested_ns) {
    const uint64_t end_ns = begin_ns + wall_ns;
    field(zigzag((nested_ns.value_or(0) ? end_ns : begin_ns) - last_end_ns_));
    field(wall_ns);
    if (nested_ns) field(*nested_ns);
    last_end_ns_ = end_ns;
  }

  void add_context(const ItemContext& next) {
    field(static_cast<uint32_t>(Item::kContext));
    field(next.tid);
    field(next.phase);
    block.add_layout(zigzag(next.inference - context.inference));
    context = next;
    ++items;
  }

  void begin_item(Item item, const ItemContext& next) {
    if (next != context) add_context(next);
    field(static_cast<uint32_t>(item));
    ++items;
  }

  void add_call(const Call& call) {
    begin_item(Item::kCall, {call.tid, call.site.phase, call.inference});
    const auto workers = static_cast<uint32_t>(call.workers.size());
    const auto part = static_cast<uint32_t>(call.part);
    code_call(*this, call, workers, part);
    for (const WorkerShare& share : call.workers) code_worker(*this, share);
    if (call.was_cut) block.add_cut_calls(items - 1);
    if (call.cpu_wait_ns) {
      block.add_cpu_waits(items - 1);
      block.add_cpu_waits(call.cpu_wait_ns);
    }
    if (!call.work) return;
    for (const uint64_t number : {uint64_t{items - 1}, call.work->flops, call.work->bytes})
      block.add_call_work(number);
  }

  // These three are for the item before.
  void add_cost(const Cost& cost) {
    if (cost == Cost{}) return;
    block.add_costs(items - 1);
    Cost::each(cost, [&](uint64_t number, auto) { block.add_costs(number); });
  }

  void add_series(Series series) {
    if (!series.number) return;
    block.add_series(items - 1);
    block.add_series(2U * series.number + series.is_unmarked);
  }

  void add_facts(const Inference& inference) {
    if (inference.request.empty() && !inference.tokens && !inference.cpu_wait_ns &&
        inference.parts.empty())
      return;
    v1::Record::InferenceFacts& facts = *block.add_inference_facts();
    facts.set_item(items - 1);
    facts.set_request(inference.request);
    facts.set_tokens(inference.tokens);
    facts.set_cpu_wait_ns(inference.cpu_wait_ns);
    for (const Inference::Part& part : inference.parts) {
      for (const uint64_t number : {uint64_t{part.phase}, part.wall_ns, part.tokens})
        facts.add_phases(number);
    }
    text_bytes_ += static_cast<int>(inference.request.size());
  }

  int numbers() const {
    return block.layout_size() + block.times_size() + block.counts_size() +
           block.phase_changes_size() + block.costs_size() + text_bytes_ / 4 +
           (pieces ? pieces->numbers() : 0);
  }

  v1::Record record;
  v1::Record::Block& block = *record.mutable_block();
  ItemContext context;
  uint32_t items = 0;
  std::vector<CodeId> code;
  std::unique_ptr<Columns> pieces;

 private:
  static bool is_set(uint64_t number) { return number != 0; }
  static bool is_set(const Counts& counts) {
    uint64_t any = 0;
    for (const uint64_t count : counts) any |= count;
    return any != 0;
  }
  static bool is_set(const Fractions& parts) { return parts != Fractions{}; }

  uint64_t last_end_ns_ = 0;
  int text_bytes_ = 0;
};

Encoder::Encoder(uint32_t process, uint64_t start_ns, std::function<void(Block)> on_block)
    : process_(process), start_ns_(start_ns), end_ns_(start_ns), on_block_(std::move(on_block)) {}

Encoder::~Encoder() = default;

Encoder::Columns& Encoder::columns() {
  if (!columns_) columns_ = std::make_unique<Columns>();
  return *columns_;
}

Encoder::Columns& Encoder::begin_item(Item item, const ItemContext& context) {
  columns().begin_item(item, context);
  return *columns_;
}

ItemContext Encoder::context_in(InferenceId inference) const {
  ItemContext context = columns_ ? columns_->context : ItemContext{};
  context.inference = inference;
  return context;
}

void Encoder::on_call(const Call& call) {
  columns().add_call(call);
  seal_if_due(call.begin_ns + call.wall_ns);
}

void Encoder::on_piece(const Call& piece) {
  Columns& out = columns();
  if (!out.pieces) out.pieces = std::make_unique<Columns>();
  // Before one item, a reader takes the pieces first, and then the changes of phase.
  const int changes = out.block.phase_changes_size();
  if (changes && out.block.phase_changes(changes - 3) == out.items) out.add_context(out.context);
  out.block.add_piece_positions(out.items);
  out.pieces->add_call(piece);
  seal_if_due(0);
}

void Encoder::on_plain_calls(const PlainCalls& calls) {
  const PlainCalls::Context& context = calls.context;
  // The format's short item has no place for these.
  if (context.read || !calls.workers.empty()) return CallSink::on_plain_calls(calls);
  Columns& out = begin_item(Item::kPlainCalls, {context.tid, context.phase, calls.inference});
  out.field(static_cast<uint32_t>(calls.calls.size()));
  out.some(static_cast<uint32_t>(context.cpu_time ? *context.cpu_time + 1 : 0), context.partial,
           context.sampled);
  uint64_t end_ns = 0;
  for (const PlainCall& call : calls.calls) {
    out.field(call.path);
    out.field(call.shape);
    out.span(call.begin_ns, call.wall_ns, call.nested_wall_ns);
    out.block.add_counts(zigzag(call.wall_ns - call.nested_wall_ns - call.self_cpu_ns));
    out.block.add_counts(zigzag(call.nested_wall_ns - call.nested_cpu_ns));
    end_ns = call.begin_ns + call.wall_ns;
  }
  seal_if_due(end_ns);
}

void Encoder::on_remainder(const Remainder& remainder) {
  ItemContext context = context_in(remainder.inference);
  context.tid = remainder.tid;
  Columns& out = begin_item(Item::kRemainder, context);
  code_remainder(out, remainder);
  out.add_cost(remainder.cost);
  seal_if_due(0);
}

void Encoder::on_sample(const Sample& sample) {
  Columns& out = begin_item(Item::kSample, context_in(sample.inference));
  for (const uint32_t number : {sample.path + 1, sample.code, sample.event}) out.field(number);
  out.block.add_counts(sample.amount);
  if (out.code.empty() || out.code.back() != sample.code) out.code.push_back(sample.code);
  seal_if_due(0);
}

void Encoder::on_inference_begin(const Inference& inference) {
  seal_if_due(inference.begin_ns);
  Columns& out =
      begin_item(Item::kInferenceBegin, {context_in(0).tid, inference.phase, inference.id});
  out.field(uint32_t{inference.first} + 2 * uint32_t{inference.ends_load});
  out.span(inference.begin_ns, 0, std::nullopt);
  out.add_series(inference.series);
}

void Encoder::on_phase(InferenceId inference, LabelId phase) {
  Columns& out = columns();
  for (const uint64_t number : {uint64_t{out.items}, inference, uint64_t{phase}})
    out.block.add_phase_changes(number);
  seal_if_due(0);
}

void Encoder::on_inference_end(const Inference& inference, bool whole) {
  Columns& out =
      begin_item(Item::kInferenceEnd, {context_in(0).tid, inference.phase, inference.id});
  out.field(uint32_t{inference.first} + 2 * uint32_t{!whole});
  out.span(inference.begin_ns, inference.wall_ns(), std::nullopt);
  out.add_series(inference.series);
  out.add_facts(inference);
  seal_if_due(inference.end_ns);
}

void Encoder::on_marker_error(const MarkerError& error) {
  Columns& out = begin_item(Item::kMarkerError, columns_ ? columns_->context : ItemContext{});
  out.field(static_cast<uint32_t>(error.outcome));
  out.field(static_cast<uint32_t>(error.misuse));
  out.field(error.op);
  out.field(error.count);
  seal_if_due(0);
}

void Encoder::on_settled(uint64_t time) { seal_if_due(time); }

void Encoder::seal_if_due(uint64_t time) {
  end_ns_ = std::max(end_ns_, time);
  if (!columns_ || end_ns_ - start_ns_ >= kLongestNs || columns_->numbers() >= kMostNumbers) seal();
}

void Encoder::seal() {
  const uint64_t start_ns = std::exchange(start_ns_, end_ns_);
  const std::unique_ptr<Columns> sealed = std::move(columns_);
  if (!sealed) return;
  sealed->record.set_process(process_);
  sealed->block.set_end_ns(end_ns_);
  if (sealed->pieces) sealed->block.mutable_pieces()->Swap(&sealed->pieces->block);
  on_block_({sealed->record.SerializeAsString(), start_ns, end_ns_, std::move(sealed->code)});
}

}  // namespace opstat::profile
