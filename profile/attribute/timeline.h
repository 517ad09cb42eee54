// Merges streams of inputs, each in time order, into one.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "os/clock.h"
#include "profile/append_buffer.h"
#include "profile/input.h"

namespace opstat::profile {

// The next inputs of one stream, with their readings one after the other.
struct Run {
  std::span<const Input> inputs;
  const uint64_t* readings = nullptr;
};

class Timeline {
 public:
  class Stream {
   public:
    // An input that is earlier than the one before it takes that one's time.
    void push(const Input& input, const Reading* reading = nullptr) {
      const uint64_t earliest = last_time();
      Input& added = *inputs_.make_room(1) = input;
      added.time = std::max(input.time, earliest);
      added.has_reading = reading != nullptr;
      inputs_.end_at(&added + 1);
      if (reading) PackedReading::append(*reading, readings_);
    }

    // The same for up to so many inputs without readings. write(input) sets the next, or
    // returns false if there are no more.
    [[gnu::always_inline]] void push_many(size_t most, auto&& write) {
      uint64_t earliest = last_time();
      Input* next = inputs_.make_room(most);
      for (const Input* end = next + most; next != end && write(*next); ++next)
        earliest = next->time = std::max(next->time, earliest);
      inputs_.end_at(next);
    }

   private:
    friend Timeline;
    bool empty() const { return next_ == inputs_.size(); }
    uint64_t last_time() const { return empty() ? 0 : inputs_[inputs_.size() - 1].time; }
    bool is_due(uint64_t until) const { return !empty() && time() <= until; }
    uint64_t time() const { return inputs_[next_].time; }
    Run rest() const { return {inputs_.all().subspan(next_), readings_.data() + next_word_}; }

    AppendBuffer<Input> inputs_;
    size_t next_ = 0;
    std::vector<uint64_t> readings_;
    size_t next_word_ = 0;
    uint32_t roomy_rounds_ = 0;
  };

  // The references hold until the next release().
  Stream& thread_stream(uint32_t tid) { return streams_[uint64_t{1} << 32 | tid]; }
  // Of one of the kernel's rings, which is that of a CPU or of a thread.
  Stream& record_stream(uint32_t ring) { return streams_[ring]; }
  Stream& sample_stream(uint32_t tid) { return streams_[uint64_t{3} << 32 | tid]; }
  Stream& span_stream(uint32_t tid) { return streams_[uint64_t{4} << 32 | tid]; }
  // For what the daemon itself observes.
  Stream& daemon_stream() { return streams_[uint64_t{2} << 32]; }

  // A thread may still report what happened from this time on, in its span stream.
  void expect(uint32_t tid, uint64_t time) { expected_[tid] = time; }
  void expect_nothing(uint32_t tid) { expected_.erase(tid); }
  // The earliest such time. It gives up on those before `oldest`.
  uint64_t expected_since(uint64_t oldest);

  size_t backlog() const;

  // Calls consume(input, reading or null) for each input up to `until`, earliest first. Before
  // that, take_run(a stream's Run, time) may take any of its inputs up to the time, and returns
  // what it has left. Returns false if the deadline has made it stop short.
  template <typename Consume, typename TakeRun>
  bool release(uint64_t until, Consume&& consume, TakeRun&& take_run, os::Deadline deadline = {}) {
    constexpr size_t kBetweenChecks = 512;
    std::vector<Stream*> heap;
    const auto later = [](const Stream* a, const Stream* b) { return a->time() > b->time(); };
    for (auto& [key, stream] : streams_) {
      if (stream.is_due(until)) heap.push_back(&stream);
    }
    std::make_heap(heap.begin(), heap.end(), later);
    for (size_t unchecked = 0; !heap.empty();) {
      std::pop_heap(heap.begin(), heap.end(), later);
      Stream& stream = *heap.back();
      heap.pop_back();
      // Inputs come in runs from one stream, and a run needs no work on the heap.
      const uint64_t run_end = heap.empty() ? until : heap.front()->time();
      while (stream.is_due(run_end)) {
        if (unchecked >= kBetweenChecks && deadline.has_passed()) return false;
        const size_t before = stream.next_;
        take_next(stream, consume, take_run(stream.rest(), run_end));
        unchecked = unchecked % kBetweenChecks + stream.next_ - before;
      }
      if (stream.is_due(until)) {
        heap.push_back(&stream);
        std::push_heap(heap.begin(), heap.end(), later);
      }
    }
    tidy();
    return true;
  }

  template <typename Consume>
  void release(uint64_t until, Consume&& consume) {
    release(until, consume, [](Run run, uint64_t) { return run; });
  }

 private:
  template <typename Consume>
  void take_next(Stream& stream, Consume& consume, Run left) {
    if (const size_t next = stream.inputs_.size() - left.inputs.size(); next > stream.next_) {
      stream.next_ = next;
      stream.next_word_ = static_cast<size_t>(left.readings - stream.readings_.data());
      return;
    }
    const Input& input = stream.inputs_[stream.next_++];
    if (!input.has_reading) return consume(input, nullptr);
    const PackedReading packed(left.readings);
    packed.unpack(reading_);
    stream.next_word_ += packed.words();
    consume(input, &reading_);
  }
  void tidy();

  std::map<uint64_t, Stream> streams_;
  std::map<uint32_t, uint64_t> expected_;
  Reading reading_;
};

}  // namespace opstat::profile
