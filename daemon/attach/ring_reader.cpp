#include "daemon/attach/ring_reader.h"

#include <bit>

#include "os/clock.h"

namespace opstat::daemon {
namespace {

using profile::InputKind;

uint64_t load(const uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_RELAXED); }

}  // namespace

Result<RingReader::Drained> RingReader::drain(const TickClock& clock, profile::Timeline& timeline) {
  // Acquire: pairs with the release in opstat_commit_. It also makes the handles' entries visible.
  const uint64_t head = __atomic_load_n(&header().head, __ATOMIC_ACQUIRE);
  if (head - tail_ > size_) return fail("its ring's head is at an impossible place");
  Drained drained{0, take_rise(header().lost_calls, lost_calls_),
                  static_cast<double>(head - tail_) / static_cast<double>(size_)};
  if (head == tail_) return drained;
  if (auto read = session_->read_catalog(); !read) return fail(read.error());

  const uint64_t now = os::now_ns();
  const auto* markers = reinterpret_cast<const uint64_t*>(memory_.data() + OPSTAT_HEADER_BYTES);
  profile::Timeline::Stream& stream = timeline.thread_stream(setup_.tid);
  profile::Reading reading;
  for (; tail_ != head; ++drained.markers) {
    const uint64_t* words = markers + (tail_ & (size_ - 1)) / 8;
    const auto marker = std::bit_cast<opstat_marker>(std::array{load(words[0]), load(words[1])});
    const bool has_reading = (marker.flags & OPSTAT_HAS_READING) != 0;
    if (marker.bytes % 8 != 0 || marker.bytes < (has_reading ? 32 + 8 * setup_.counters : 16) ||
        marker.bytes > std::min<uint64_t>(OPSTAT_MAX_MARKER_BYTES, head - tail_)) {
      return fail("a marker in its ring has an impossible size");
    }
    if (has_reading) {
      reading.enabled_ns = load(words[2]);
      reading.running_ns = load(words[3]);
      for (size_t i = 0; i < setup_.counters; ++i) reading.values[i] = load(words[4 + i]);
    }
    profile::Input input{clock.to_ns(marker.ticks, now), setup_.tid, {}, marker.argument};
    if (translate(marker, input)) stream.push(input, has_reading ? &reading : nullptr);
    tail_ += marker.bytes;
  }
  // Release: pairs with the acquire in opstat_make_room_, before the program overwrites them.
  __atomic_store_n(&header().tail, tail_, __ATOMIC_RELEASE);
  return drained;
}

// Returns false for a kind of marker that is newer than this daemon.
bool RingReader::translate(const opstat_marker& marker, profile::Input& input) {
  if (marker.kind < OPSTAT_MARK_BEGIN || marker.kind > OPSTAT_MARK_RESUME) return false;
  static_assert(OPSTAT_MARK_RESUME - OPSTAT_MARK_BEGIN == static_cast<int>(InputKind::kResume));
  input.kind = static_cast<InputKind>(marker.kind - OPSTAT_MARK_BEGIN);
  if (input.kind == InputKind::kBegin || input.kind == InputKind::kEnd) {
    const Session::Meaning meaning = session_->meaning(marker.argument);
    input.first = meaning.op;
    input.second = meaning.label;
  } else if (input.kind == InputKind::kPhase && marker.argument) {
    input.first = session_->meaning(marker.argument).label;
  } else if (input.kind == InputKind::kStart) {
    input.second = setup_.after_iterations;
  } else if (input.kind == InputKind::kResume) {
    input.first = marker.argument >> 16;
    input.second = marker.argument & 0xffff;
  }
  return true;
}

}  // namespace opstat::daemon
