#include "daemon/attach/ring_reader.h"

#include <bit>

#include "os/clock.h"

namespace opstat::daemon {
namespace {

using profile::InputKind;

uint64_t load(const uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_RELAXED); }

void push_span(profile::Input begin, uint64_t age_ns, uint64_t ns, profile::Timeline& timeline) {
  age_ns = std::min(age_ns, begin.time);
  begin.time -= age_ns;
  begin.amount = std::min(ns, age_ns);
  profile::Timeline::Stream& stream = timeline.span_stream(begin.tid);
  stream.push(begin);
  stream.push({begin.time + begin.amount, begin.tid, InputKind::kSpanEnd});
}

}  // namespace

Result<RingReader::Drained> RingReader::drain(const TickClock& clock, profile::Timeline& timeline) {
  // Acquire: pairs with the release in opstat_commit_. It also makes the handles' entries visible.
  const uint64_t head = __atomic_load_n(&header().head, __ATOMIC_ACQUIRE);
  if (head - tail_ > size_) return fail("its ring's head is at an impossible place");
  Drained drained{0, profile::take_rise(header().lost_calls, lost_calls_),
                  static_cast<double>(head - tail_) / static_cast<double>(size_)};
  if (head == tail_) return drained;
  if (auto read = session_->read_catalog(); !read) return fail(read.error());

  const uint64_t now = os::now_ns();
  const auto* markers = reinterpret_cast<const uint64_t*>(memory_.data() + OPSTAT_HEADER_BYTES);
  profile::Timeline::Stream& stream = timeline.thread_stream(setup_.tid);
  profile::Reading reading;
  std::array<uint64_t, OPSTAT_MAX_MARKER_BYTES / 8> copy{};
  for (; tail_ != head; ++drained.markers) {
    const uint64_t* words = markers + (tail_ & (size_ - 1)) / 8;
    const auto marker = std::bit_cast<opstat_marker>(std::array{load(words[0]), load(words[1])});
    const bool has_reading = setup_.groups && (marker.flags & OPSTAT_HAS_READING) != 0;
    const uint32_t turn = marker.flags >> OPSTAT_TURN_SHIFT;
    const size_t reading_words = has_reading ? setup_.groups->reading_words(turn) : 0;
    const bool is_span = marker.kind == OPSTAT_MARK_SPAN;
    if (marker.bytes % 8 != 0 || marker.bytes < 16 + 8 * reading_words + (is_span ? 16 : 0) ||
        marker.bytes > std::min<uint64_t>(OPSTAT_MAX_MARKER_BYTES, head - tail_)) {
      return fail("a marker in its ring has an impossible size");
    }
    if (has_reading) {
      for (size_t i = 0; i < reading_words; ++i) copy[i] = load(words[2 + i]);
      setup_.groups->join(copy, turn, reading);
      reading.stale_times = (marker.flags & OPSTAT_STALE_TIMES) != 0;
    }
    profile::Input input{clock.to_ns(marker.ticks, now), setup_.tid};
    if (session_->decode(marker, input)) {
      if (input.kind == InputKind::kStart) input.second = setup_.after_iterations;
      if (is_span) {
        push_span(input, load(words[2]), load(words[3]), timeline);
      } else {
        stream.push(input, has_reading ? &reading : nullptr);
      }
    }
    tail_ += marker.bytes;
  }
  // Release: pairs with the acquire in opstat_make_room_, before the program overwrites them.
  __atomic_store_n(&header().tail, tail_, __ATOMIC_RELEASE);
  return drained;
}

}  // namespace opstat::daemon
