// Merges streams of inputs, each in time order, into one.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "profile/input.h"

namespace opstat::profile {

class Timeline {
 public:
  class Stream {
   public:
    // An input that is earlier than the one before it takes that one's time.
    void push(const Input& input, const Reading* reading = nullptr) {
      const uint64_t earliest = empty() ? 0 : inputs_.back().time;
      Input& added = inputs_.emplace_back(input);
      added.time = std::max(input.time, earliest);
      added.has_reading = reading != nullptr;
      if (reading) readings_.push_back(*reading);
    }

    // The same for Input::of_op, written in place.
    void push(uint64_t time, uint32_t tid, InputKind kind, OpId op, LabelId shape) {
      const uint64_t earliest = empty() ? 0 : inputs_.back().time;
      Input& added = inputs_.emplace_back();
      added.time = std::max(time, earliest);
      added.tid = tid;
      added.kind = kind;
      added.first = op;
      added.second = shape;
    }

   private:
    friend Timeline;
    bool empty() const { return next_ == inputs_.size(); }
    bool is_due(uint64_t until) const { return !empty() && time() <= until; }
    uint64_t time() const { return inputs_[next_].time; }

    std::vector<Input> inputs_;
    size_t next_ = 0;
    uint32_t roomy_rounds_ = 0;
    std::deque<Reading> readings_;
  };

  // The references hold until the next release().
  Stream& thread_stream(uint32_t tid) { return streams_[uint64_t{1} << 32 | tid]; }
  Stream& cpu_stream(uint32_t cpu) { return streams_[cpu]; }
  Stream& sample_stream(uint32_t tid) { return streams_[uint64_t{3} << 32 | tid]; }
  Stream& span_stream(uint32_t tid) { return streams_[uint64_t{4} << 32 | tid]; }
  // For what the daemon itself observes.
  Stream& daemon_stream() { return streams_[uint64_t{2} << 32]; }

  // A thread may still report what happened from this time on, in its span stream.
  void expect(uint32_t tid, uint64_t time) { expected_[tid] = time; }
  void expect_nothing(uint32_t tid) { expected_.erase(tid); }
  // The earliest such time. It gives up on those before `oldest`.
  uint64_t expected_since(uint64_t oldest) {
    std::erase_if(expected_, [&](const auto& entry) { return entry.second < oldest; });
    uint64_t since = UINT64_MAX;
    for (const auto& [tid, time] : expected_) since = std::min(since, time);
    return since;
  }

  size_t backlog() const {
    size_t inputs = 0;
    for (const auto& [key, stream] : streams_) inputs += stream.inputs_.size() - stream.next_;
    return inputs;
  }

  // Calls consume(input, reading or null) for each input up to `until`, earliest first. Before
  // that, take_run(a stream's next inputs, time) may take any of those up to the time that have no
  // readings, and returns how many.
  template <typename Consume, typename TakeRun>
  void release(uint64_t until, Consume&& consume, TakeRun&& take_run) {
    std::vector<Stream*> heap;
    const auto later = [](const Stream* a, const Stream* b) { return a->time() > b->time(); };
    for (auto& [key, stream] : streams_) {
      if (stream.is_due(until)) heap.push_back(&stream);
    }
    std::make_heap(heap.begin(), heap.end(), later);
    while (!heap.empty()) {
      std::pop_heap(heap.begin(), heap.end(), later);
      Stream& stream = *heap.back();
      heap.pop_back();
      // Inputs come in runs from one stream, and a run needs no work on the heap.
      const uint64_t run_end = heap.empty() ? until : heap.front()->time();
      while (stream.is_due(run_end)) {
        const size_t taken =
            take_run(std::span<const Input>(stream.inputs_).subspan(stream.next_), run_end);
        stream.next_ += taken;
        if (taken) continue;
        const Input& input = stream.inputs_[stream.next_++];
        consume(input, input.has_reading ? &stream.readings_.front() : nullptr);
        if (input.has_reading) stream.readings_.pop_front();
      }
      if (stream.is_due(until)) {
        heap.push_back(&stream);
        std::push_heap(heap.begin(), heap.end(), later);
      }
    }
    tidy();
  }

  template <typename Consume>
  void release(uint64_t until, Consume&& consume) {
    release(until, consume, [](std::span<const Input>, uint64_t) { return size_t{0}; });
  }

 private:
  // A busy stream keeps its memory. An idle one gives it back, and so does one whose backlog is
  // over.
  void tidy() {
    for (auto at = streams_.begin(); at != streams_.end();) {
      Stream& stream = at->second;
      const bool idle = stream.inputs_.empty();
      const bool roomy = stream.inputs_.capacity() > 4 * stream.inputs_.size();
      stream.roomy_rounds_ = roomy ? stream.roomy_rounds_ + 1 : 0;
      if (stream.roomy_rounds_ == 4) stream.inputs_.shrink_to_fit();
      if (2 * stream.next_ >= stream.inputs_.size()) {
        stream.inputs_.erase(stream.inputs_.begin(),
                             stream.inputs_.begin() + static_cast<ptrdiff_t>(stream.next_));
        stream.next_ = 0;
      }
      at = idle ? streams_.erase(at) : std::next(at);
    }
  }

  std::map<uint64_t, Stream> streams_;
  std::map<uint32_t, uint64_t> expected_;
};

}  // namespace opstat::profile
