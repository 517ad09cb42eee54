// Turns the stream of calls into a capture's blocks, each of which can be read without the others.
#pragma once

#include <functional>
#include <memory>

#include "profile/capture/items.h"

namespace opstat::profile {

struct Block {
  size_t bytes() const { return sizeof *this + record.size() + code.size() * sizeof(CodeId); }

  std::string record;  // serialized
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  std::vector<CodeId> code;  // that its samples name
};

class Encoder final : public CallSink {
 public:
  Encoder(uint32_t process, uint64_t start_ns, std::function<void(Block)> on_block);
  ~Encoder() override;

  void on_call(const Call& call) override;
  void on_piece(const Call& piece) override;
  void on_plain_calls(const PlainCalls& calls) override;
  void on_remainder(const Remainder& remainder) override;
  void on_sample(const Sample& sample) override;
  void on_inference_begin(const Inference& inference) override;
  void on_phase(InferenceId inference, LabelId phase) override;
  void on_inference_end(const Inference& inference, bool whole) override;
  void on_marker_error(const MarkerError& error) override;
  void on_settled(uint64_t time) override;

  // Ends the block under way, if it has anything.
  void seal();

 private:
  class Columns;

  Columns& columns();
  Columns& begin_item(Item item, const ItemContext& context);
  ItemContext context_in(InferenceId inference) const;
  void seal_if_due(uint64_t time);

  uint32_t process_;
  uint64_t start_ns_;
  uint64_t end_ns_;
  std::function<void(Block)> on_block_;
  std::unique_ptr<Columns> columns_;  // none between blocks, so an idle process holds no memory
};

}  // namespace opstat::profile
