// Sums the stream of calls over one window of time, in bounded memory.
#pragma once

#include <map>
#include <memory>

#include "profile/aggregate/batch.h"

namespace opstat::profile {

struct Stage {
  Tables tables;
  Tables pieces;      // of the calls that are cut; the sums over all calls have those whole
  Histogram wall_ns;  // one entry an inference; for the load, its length
  std::map<LabelId, Histogram> wall_ns_by_phase;
};

struct Window {
  uint64_t start_ns = 0;
  // A stage without an entry in wall_ns has not happened in this window.
  Stage load;
  Stage first;
  Stage steady;
  uint64_t lost_calls = 0;
  uint64_t unmatched_markers = 0;
  uint64_t incomplete_calls = 0;
  uint64_t spoiled_inferences = 0;
  std::map<std::pair<MarkerError::Misuse, OpId>, uint64_t> misuses;
};

class Aggregator final : public CallSink {
 public:
  // Only one that `restarts` has more than one window.
  Aggregator(size_t events, const Names& names, uint64_t start_ns, bool restarts = false);
  Aggregator(const Aggregator&) = delete;
  Aggregator& operator=(const Aggregator&) = delete;

  void on_call(const Call& call) override;
  void on_piece(const Call& piece) override;
  void on_plain_calls(const PlainCalls& calls) override;
  void on_remainder(const Remainder& remainder) override;
  void on_sample(const Sample& sample) override;
  void on_inference_begin(const Inference& inference) override;
  void on_inference_end(const Inference& inference, bool whole) override;
  void on_marker_error(const MarkerError& error) override;

  // For the calls from now on.
  void set_events(size_t events);
  const Window& window();
  // The window's calls of any stage or none.
  Tables all(bool brief = false);
  // Nothing more will come.
  void finish();
  // Of those that have been summed into the window.
  size_t rows() const;
  // Starts the next window. An inference under way goes to the window in which it ends.
  void restart(uint64_t start_ns);

 private:
  // Kept aside until it ends, so that a mean per inference is over whole ones. Most ops have one
  // call in it, so a list is cheaper than sums, until that grows long.
  struct OpenInference {
    struct Sums {
      Sums(size_t events, const Names& names) : batch(events, names, tables) {}
      Tables tables;
      Batch batch;
    };

    void add_to(Batch& batch) const;
    void add_whole_to(Batch& batch) const;  // the earlier sums too
    void clear_lists();

    std::vector<Call> calls;
    std::vector<Call> pieces;  // at most two for each call that is open at one of its ends
    std::vector<std::pair<PlainCalls::Context, size_t>> plain_runs;
    std::vector<PlainCall> plain_calls;
    std::vector<Remainder> remainders;
    std::vector<Sample> samples;
    size_t bytes = 0;
    std::unique_ptr<Sums> earlier;
  };

  // Returns nothing if the inference is not open. The caller is to add so many bytes to it.
  OpenInference* with_room(InferenceId id, size_t bytes);

  void add_pieces(const std::vector<Call>& pieces, Stage& stage) const;

  size_t events_;
  const Names& names_;
  bool restarts_;
  Window window_;
  // The calls that no stage has or will get, so that each call is summed once. But an inference's
  // calls and its end may be in different windows, so if it restarts, all calls are here too.
  Tables unstaged_tables_;
  Batch unstaged_;
  Batch first_;
  Batch steady_;
  Batch steady_pieces_;
  std::vector<Call> load_pieces_;  // they come just before the inference that ends the load
  std::map<InferenceId, OpenInference> open_;
  OpenInference spare_;  // empty, with the memory of one that has ended
};

}  // namespace opstat::profile
