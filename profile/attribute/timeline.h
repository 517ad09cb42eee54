// Merges streams of inputs, each in time order, into one.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <vector>

#include "profile/input.h"

namespace opstat::profile {

class Timeline {
 public:
  class Stream {
   public:
    // An input that is earlier than the one before it takes that one's time.
    void push(Input input, const Reading* reading = nullptr) {
      if (!entries_.empty()) input.time = std::max(input.time, entries_.back().input.time);
      entries_.push_back({input, reading != nullptr});
      if (reading) readings_.push_back(*reading);
    }

   private:
    friend Timeline;
    struct Entry {
      Input input;
      bool has_reading;
    };
    std::deque<Entry> entries_;
    std::deque<Reading> readings_;
  };

  // The references hold until the next release().
  Stream& thread_stream(uint32_t tid) { return streams_[uint64_t{1} << 32 | tid]; }
  Stream& cpu_stream(uint32_t cpu) { return streams_[cpu]; }
  Stream& sample_stream(uint32_t tid) { return streams_[uint64_t{3} << 32 | tid]; }
  Stream& span_stream(uint32_t tid) { return streams_[uint64_t{4} << 32 | tid]; }
  // For what the daemon itself observes.
  Stream& daemon_stream() { return streams_[uint64_t{2} << 32]; }

  size_t backlog() const {
    size_t inputs = 0;
    for (const auto& [key, stream] : streams_) inputs += stream.entries_.size();
    return inputs;
  }

  // Calls consume(input, reading or null) for each input up to `until`, earliest first.
  template <typename Consume>
  void release(uint64_t until, Consume&& consume) {
    std::vector<Stream*> heap;
    const auto due = [](const Stream& stream, uint64_t limit) {
      return !stream.entries_.empty() && stream.entries_.front().input.time <= limit;
    };
    const auto later = [](const Stream* a, const Stream* b) {
      return a->entries_.front().input.time > b->entries_.front().input.time;
    };
    for (auto& [key, stream] : streams_) {
      if (due(stream, until)) heap.push_back(&stream);
    }
    std::make_heap(heap.begin(), heap.end(), later);
    while (!heap.empty()) {
      std::pop_heap(heap.begin(), heap.end(), later);
      Stream& stream = *heap.back();
      heap.pop_back();
      // Inputs come in runs from one stream, and a run needs no work on the heap.
      const uint64_t run_end = heap.empty() ? until : heap.front()->entries_.front().input.time;
      while (due(stream, run_end)) {
        const auto& [input, has_reading] = stream.entries_.front();
        consume(input, has_reading ? &stream.readings_.front() : nullptr);
        if (has_reading) stream.readings_.pop_front();
        stream.entries_.pop_front();
      }
      if (due(stream, until)) {
        heap.push_back(&stream);
        std::push_heap(heap.begin(), heap.end(), later);
      }
    }
    std::erase_if(streams_, [](const auto& entry) { return entry.second.entries_.empty(); });
  }

 private:
  std::map<uint64_t, Stream> streams_;
};

}  // namespace opstat::profile
