#include "profile/capture/decoder.h"

#include "opstat/v1/capture.pb.h"
#include "profile/capture/items.h"

namespace opstat::profile {
namespace {

constexpr uint32_t kMostInItem = 65'536;  // workers, or plain calls

template <typename Number>
std::span<const Number> span_of(const google::protobuf::RepeatedField<Number>& column) {
  return {column.data(), static_cast<size_t>(column.size())};
}

class Decoder {
 public:
  // With `of_pieces`, the block is another's `pieces`.
  Decoder(const v1::Record::Block& block, const Names& names, CallSink& sink,
          bool of_pieces = false)
      : layout_(span_of(block.layout())),
        times_(span_of(block.times())),
        counts_(span_of(block.counts())),
        fractions_(span_of(block.fractions())),
        cut_calls_(span_of(block.cut_calls())),
        piece_positions_(span_of(block.piece_positions())),
        call_work_(span_of(block.call_work())),
        cpu_waits_(span_of(block.cpu_waits())),
        phase_changes_(span_of(block.phase_changes())),
        costs_(span_of(block.costs())),
        series_(span_of(block.series())),
        facts_(block.inference_facts()),
        names_(names),
        sink_(sink),
        of_pieces_(of_pieces) {}

  bool read_all(Decoder& pieces) {
    for (; sound_; ++item_) {
      while (sound_ && take_if_here(piece_positions_)) require(pieces.read_piece());
      while (sound_ && take_if_here(phase_changes_)) read_phase_change();
      if (layout_.empty()) break;
      read_item(static_cast<Item>(below(8)));
    }
    return is_used_up() && pieces.is_used_up();
  }

  void field(uint32_t& number) { number = below(uint64_t{1} << 32); }
  void field(uint64_t& ns) { ns = next(times_); }
  void field(Counts& counts) {
    for_each_event(below(bit(kMaxEvents)), [&](size_t event) { counts[event] = next(counts_); });
  }
  void field(Fractions& parts) {
    for_each_event(below(bit(kMaxEvents)), [&](size_t event) {
      parts[event] = next(fractions_);
      require(parts[event] >= 0 && parts[event] < 1e30F);
    });
  }

  void some(auto&... fields) {
    const uint32_t present = below(bit(sizeof...(fields)));
    uint32_t index = 0;
    ((fields = {}, has(present, index++) ? field(fields) : void()), ...);
  }

  void span(uint64_t& begin_ns, uint64_t& wall_ns, uint64_t& nested_ns, bool has_nested = true) {
    last_end_ns_ += unzigzag(next(times_));
    wall_ns = next(times_);
    nested_ns = has_nested ? next(times_) : 0;
    last_end_ns_ += nested_ns ? 0 : wall_ns;
    begin_ns = last_end_ns_ - wall_ns;
  }

 private:
  bool require(bool condition) { return sound_ = sound_ && condition; }

  bool is_used_up() const {
    return sound_ && layout_.empty() && times_.empty() && counts_.empty() && fractions_.empty() &&
           cut_calls_.empty() && piece_positions_.empty() && call_work_.empty() &&
           cpu_waits_.empty() && phase_changes_.empty() && costs_.empty() && series_.empty() &&
           next_facts_ == facts_.size();
  }

  // Whether the list's next entry names the item at hand.
  template <typename Number>
  bool take_if_here(std::span<const Number>& list) {
    if (list.empty() || list.front() != item_) return false;
    list = list.subspan(1);
    return true;
  }

  bool read_piece() {
    for (Item item = Item::kContext; sound_ && item != Item::kCall; ++item_) {
      item = static_cast<Item>(below(2));
      if (sound_) read_item(item);
    }
    return sound_;
  }

  template <typename Number>
  Number next(std::span<const Number>& column) {
    if (!require(!column.empty())) return 0;
    const Number number = column.front();
    column = column.subspan(1);
    return number;
  }

  uint32_t below(uint64_t limit) {
    const uint64_t number = next(layout_);
    return require(number < limit) ? static_cast<uint32_t>(number) : 0;
  }

  void read_item(Item item) {
    switch (item) {
      case Item::kContext:
        field(context_.tid);
        context_.phase = below(names_.label_count());
        context_.inference += unzigzag(next(layout_));
        return;
      case Item::kCall:
        return read_call();
      case Item::kPlainCalls:
        return read_plain_calls();
      case Item::kRemainder:
        return read_remainder();
      case Item::kSample:
        return read_sample();
      case Item::kInferenceBegin:
      case Item::kInferenceEnd:
        return read_inference(item == Item::kInferenceEnd);
      case Item::kMarkerError:
        return read_marker_error();
    }
  }

  void read_call() {
    uint32_t workers = 0;
    uint32_t part = 0;
    code_call(*this, call_, workers, part);
    const Site& site = call_.site;
    if (!require(site.path < names_.path_count() && site.op < names_.op_count() &&
                 site.shape < names_.label_count() &&
                 workers <= std::min<size_t>(kMostInItem, layout_.size()) && part < 3 &&
                 *std::max_element(call_.missed.begin(), call_.missed.end()) <= 1))
      return;
    call_.part = static_cast<Call::Part>(part);
    call_.tid = context_.tid;
    call_.site.phase = context_.phase;
    call_.inference = context_.inference;
    call_.workers.resize(workers);
    for (WorkerShare& share : call_.workers) code_worker(*this, share);
    call_.was_cut = take_if_here(cut_calls_);
    call_.work.reset();
    if (take_if_here(call_work_)) call_.work = Work{next(call_work_), next(call_work_)};
    call_.cpu_wait_ns = take_if_here(cpu_waits_) ? next(cpu_waits_) : 0;
    if (sound_) of_pieces_ ? sink_.on_piece(call_) : sink_.on_call(call_);
  }

  void read_plain_calls() {
    plain_calls_.resize(below(std::min<size_t>(kMostInItem, layout_.size())));
    PlainCalls::Context context{context_.tid, context_.phase, 0, 0, {}};
    uint32_t cpu_time = 0;
    some(cpu_time, context.partial, context.sampled);
    if (cpu_time && require(cpu_time <= kMaxEvents)) context.cpu_time = cpu_time - 1;
    require(context.partial < bit(kMaxEvents));
    for (PlainCall& call : plain_calls_) {
      call.path = below(names_.path_count());
      require(call.path > kOtherPath);
      call.op = names_.path(call.path).op;
      call.shape = below(names_.label_count());
      span(call.begin_ns, call.wall_ns, call.nested_wall_ns);
      call.self_cpu_ns = call.wall_ns - call.nested_wall_ns - unzigzag(next(counts_));
      call.nested_cpu_ns = call.nested_wall_ns - unzigzag(next(counts_));
    }
    if (sound_) sink_.on_plain_calls({context, context_.inference, plain_calls_});
  }

  void read_remainder() {
    Remainder remainder;
    remainder.tid = context_.tid;
    remainder.inference = context_.inference;
    code_remainder(*this, remainder);
    if (take_if_here(costs_))
      Cost::each(remainder.cost, [&](uint64_t& number, auto) { number = next(costs_); });
    if (sound_) sink_.on_remainder(remainder);
  }

  void read_sample() {
    Sample sample;
    sample.path = below(names_.path_count() + 1) - 1;
    field(sample.code);
    sample.event = below(kMaxEvents);
    sample.inference = context_.inference;
    sample.amount = next(counts_);
    if (sound_) sink_.on_sample(sample);
  }

  void read_inference(bool ends) {
    const uint32_t flags = below(4);
    Inference inference{context_.inference, has(flags, 0), !ends && has(flags, 1), 0, 0,
                        context_.phase};
    uint64_t wall_ns = 0;
    uint64_t nested_ns = 0;
    span(inference.begin_ns, wall_ns, nested_ns, false);
    const uint64_t series = take_if_here(series_) ? next(series_) : 0;
    inference.series = {static_cast<uint8_t>(series / 2), series % 2 != 0};
    if (!require(inference.id != 0 && series / 2 <= UINT8_MAX)) return;
    if (!ends) return sink_.on_inference_begin(inference);
    inference.end_ns = inference.begin_ns + wall_ns;
    if (next_facts_ < facts_.size() && facts_[next_facts_].item() == item_)
      read_facts(facts_[next_facts_++], inference);
    if (sound_) sink_.on_inference_end(inference, !has(flags, 1));
  }

  LabelId next_label(std::span<const uint64_t>& list) {
    const uint64_t label = next(list);
    return require(label < names_.label_count()) ? static_cast<LabelId>(label) : kNoLabel;
  }

  void read_facts(const v1::Record::InferenceFacts& facts, Inference& inference) {
    inference.request = facts.request();
    inference.tokens = facts.tokens();
    inference.cpu_wait_ns = facts.cpu_wait_ns();
    for (auto numbers = span_of(facts.phases()); sound_ && !numbers.empty();) {
      inference.parts.push_back({next_label(numbers), next(numbers), next(numbers)});
      require(inference.parts.size() <= Inference::kMostPhases + 1);
    }
  }

  void read_phase_change() {
    const InferenceId inference = next(phase_changes_);
    const LabelId phase = next_label(phase_changes_);
    if (sound_) sink_.on_phase(inference, phase);
  }

  void read_marker_error() {
    MarkerError error;
    error.outcome = static_cast<MarkerError::Outcome>(below(4));
    error.misuse = static_cast<MarkerError::Misuse>(below(5));
    field(error.op);
    field(error.count);
    if (require(error.op < names_.op_count() || error.op == MarkerError::kHelp ||
                error.op == MarkerError::kInference))
      sink_.on_marker_error(error);
  }

  std::span<const uint64_t> layout_;
  std::span<const uint64_t> times_;
  std::span<const uint64_t> counts_;
  std::span<const float> fractions_;
  std::span<const uint32_t> cut_calls_;
  std::span<const uint32_t> piece_positions_;
  std::span<const uint64_t> call_work_;
  std::span<const uint64_t> cpu_waits_;
  std::span<const uint64_t> phase_changes_;
  std::span<const uint64_t> costs_;
  std::span<const uint64_t> series_;
  const google::protobuf::RepeatedPtrField<v1::Record::InferenceFacts>& facts_;
  int next_facts_ = 0;
  const Names& names_;
  CallSink& sink_;
  bool of_pieces_;
  uint32_t item_ = 0;
  bool sound_ = true;
  ItemContext context_;
  uint64_t last_end_ns_ = 0;
  Call call_;
  std::vector<PlainCall> plain_calls_;
};

}  // namespace

bool decode(const v1::Record_Block& block, const Names& names, CallSink& sink) {
  Decoder pieces(block.pieces(), names, sink, true);
  return Decoder(block, names, sink).read_all(pieces);
}

}  // namespace opstat::profile
