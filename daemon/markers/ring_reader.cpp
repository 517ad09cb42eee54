#include "daemon/markers/ring_reader.h"

#include <bit>

#include "os/clock.h"

namespace opstat::daemon {
namespace {

using profile::InputKind;

constexpr const char* kImpossibleSize = "a marker in its ring has an impossible size";

uint64_t load(const uint64_t& word) { return __atomic_load_n(&word, __ATOMIC_RELAXED); }

// Whether a marker with this first word is a begin or an end with nothing more, as nearly all are.
bool is_bare(uint64_t word) {
  const auto without_argument = static_cast<uint32_t>(word);
  constexpr uint32_t kBytes = sizeof(opstat_marker) << 16;
  return without_argument == (kBytes | OPSTAT_MARK_BEGIN) ||
         without_argument == (kBytes | OPSTAT_MARK_END);
}

size_t larger(size_t bytes) { return std::min(8 * bytes, kLargestRing); }

// If a read() of an x86 counter comes just before its page is mapped, the page's offset is too low
// by 2^width until the thread is next switched out. The value then has that many low bits right,
// and ones above them.
uint64_t without_stale_offset(uint64_t value) {
  if (value <= INT64_MAX) return value;
  return value & (UINT64_MAX >> std::min(std::countl_one(value), 63));
}

// What follows a marker in the place of a reading.
size_t payload_bytes(opstat_marker marker) {
  if (marker.kind == OPSTAT_MARK_REQUEST) return marker.argument;
  const bool has_two_words = marker.kind == OPSTAT_MARK_SPAN || marker.kind == OPSTAT_MARK_WORK ||
                             marker.kind == OPSTAT_MARK_USAGE || marker.kind == OPSTAT_MARK_ACCOUNT;
  return has_two_words ? 16 : 0;
}

void push_request(const profile::Input& marker, const uint64_t* words, uint32_t bytes,
                  profile::Timeline::Stream& stream) {
  for (uint32_t at = 0; at < bytes; at += 16, words += 2) {
    const std::array text{load(words[0]), bytes - at > 8 ? load(words[1]) : 0};
    stream.push(profile::Input::request(marker.time, marker.tid,
                                        std::bit_cast<profile::Input::RequestBytes>(text),
                                        std::min(bytes - at, 16U)));
  }
}

}  // namespace

size_t RingReader::memory_bytes(size_t first_bytes) {
  size_t bytes = OPSTAT_HEADER_BYTES + first_bytes + OPSTAT_MAX_MARKER_BYTES;
  for (size_t size = first_bytes; size != larger(size); size = larger(size))
    bytes += larger(size) + OPSTAT_MAX_MARKER_BYTES;
  return bytes;
}

RingReader::RingReader(os::Mapping memory, std::shared_ptr<Session> session, Setup setup)
    : memory_(std::move(memory)),
      session_(std::move(session)),
      setup_(std::move(setup)),
      stream_(setup_.tid),
      size_(setup_.bytes),
      lap_start_(0, os::now_ns()) {
  if (setup_.spare_bytes) header().spare_bytes = static_cast<uint32_t>(setup_.spare_bytes);
}

size_t RingReader::most_unasked_bytes() const {
  return is_pooled() ? kLargestUnaskedRing : setup_.spare_bytes;
}

Result<RingReader::Seen> RingReader::look(uint64_t now) {
  // A ring should outlast the time for which a busy machine may keep the daemon waiting.
  constexpr uint64_t kShortestLapNs = 100 * os::kMillisecond;
  // Acquire: pairs with the release in opstat_commit_. It also makes the handles' entries visible.
  const uint64_t head = __atomic_load_n(&header().head, __ATOMIC_ACQUIRE);
  if (head - tail_ > std::max<uint64_t>({size_, offered_, most_unasked_bytes()}))
    return fail("its ring's head is at an impossible place");
  head_ = head;
  const Seen seen{profile::take_rise(header().lost_calls, lost_calls_),
                  static_cast<double>(head_ - tail_) / static_cast<double>(size_)};
  if (!has_more()) return seen;

  bool is_short = false;
  if (head_ - lap_start_.first >= size_)
    is_short = now < std::exchange(lap_start_, {head_, now}).second + kShortestLapNs;
  // With more than its size, it has grown by itself.
  if ((is_short || seen.fullness > 0.5) && head_ - tail_ <= size_) offer_more();
  return seen;
}

void RingReader::offer_more() {
  const size_t bytes = larger(size_);
  if (offered_ || bytes == size_ || !setup_.account || !lets_rings_grow(*setup_.account, bytes))
    return;
  offered_ = bytes;
  offered_lease_ = setup_.account->take(Resource::kRingMemory, bytes).value_or(nullptr);
  // So that the program only has to map the pages.
  memory_.fill(area_ + size_ + OPSTAT_MAX_MARKER_BYTES, bytes);
  __atomic_store_n(&header().wanted_bytes, static_cast<uint32_t>(bytes), __ATOMIC_RELAXED);
}

Result<> RingReader::move_to_larger_area(uint32_t bytes) {
  if (bytes != larger(size_) || !(offered_ || bytes <= most_unasked_bytes()))
    return fail("its ring has grown unasked");
  if (!offered_)
    offered_lease_ = setup_.account->take(Resource::kRingMemory, bytes).value_or(nullptr);
  memory_.discard(area_, size_);
  area_ += size_ + OPSTAT_MAX_MARKER_BYTES;
  size_ = bytes;
  offered_ = 0;
  setup_.memory_lease = std::move(offered_lease_);
  return {};
}

void RingReader::retire() {
  retired_ = true;
  setup_.groups = nullptr;
  __atomic_store_n(&header().stale, is_pooled() ? own_tid_ : 1, __ATOMIC_RELAXED);
}

void RingReader::change_owner(uint32_t own_tid) {
  own_tid_ = own_tid;
  if (std::exchange(retired_, false)) __atomic_store_n(&header().stale, 0, __ATOMIC_RELAXED);
  backdater_ = {};
  accounts_ = {};
  stream_ = setup_.tid = setup_.take_over(*this, own_tid, read_until_);
}

uint64_t RingReader::read_by() const {
  const uint64_t way = retired_ ? 0 : __atomic_load_n(&header().read_by, __ATOMIC_RELAXED);
  // A thread that may use the registers still uses read() while the kernel multiplexes its groups.
  return way == OPSTAT_READ_BY_REGISTER && more_by_register_ < 0 ? uint64_t{OPSTAT_READ_BY_SYSCALL}
                                                                 : way;
}

// The loop has copies of all that it uses, which its stores cannot be taken to change.
size_t RingReader::read_bare(const TickClock& clock, uint64_t now, size_t most,
                             profile::Timeline::Stream& stream) {
  const uint64_t offset = tail_ & (size_ - 1);
  const auto* const first = reinterpret_cast<const uint64_t*>(memory_.data() + area_ + offset);
  const uint64_t* words = first;
  const TickClock own_clock = clock;
  const uint64_t ticks_ahead = setup_.ticks_ahead;
  const uint32_t tid = setup_.tid;
  const std::span<const Session::Meaning> meanings = session_->meanings();
  uint64_t time = read_until_;
  most = std::min(most, std::min(head_ - tail_, size_ - offset) / sizeof(opstat_marker));
  stream.push_many(most, [&](profile::Input& input) {
    const uint64_t word = load(words[0]);
    if (!is_bare(word)) return false;
    const auto handle = static_cast<uint32_t>(word >> 32);
    const Session::Meaning meant =
        handle - 1 < meanings.size() ? meanings[handle - 1] : session_->meaning(handle);
    time = own_clock.to_ns(load(words[1]) - ticks_ahead, now);
    const InputKind kind = (word & 0xff) == OPSTAT_MARK_BEGIN ? InputKind::kBegin : InputKind::kEnd;
    input = profile::Input::of_op(time, tid, kind, meant.op, meant.label);
    words += 2;
    return true;
  });
  const auto markers = static_cast<size_t>(words - first) / 2;
  read_until_ = time;
  tail_ += markers * sizeof(opstat_marker);
  return markers;
}

Result<> RingReader::read_some(const TickClock& clock, profile::Timeline& timeline,
                               uint64_t owners_until, os::Deadline deadline) {
  constexpr size_t kMostMarkers = 4096;
  const Result<bool> has_names = session_->read_catalog(deadline);
  if (!has_names.value_or(false)) return has_names.map([](bool) {});
  const uint64_t now = os::now_ns();
  profile::Timeline::Stream* stream = &timeline.thread_stream(stream_);
  for (size_t count = 0; count < kMostMarkers && has_more(); ++count) {
    const auto* words =
        reinterpret_cast<const uint64_t*>(memory_.data() + area_ + (tail_ & (size_ - 1)));
    const auto marker = std::bit_cast<opstat_marker>(std::array{load(words[0]), load(words[1])});
    if (marker.bytes > head_ - tail_) return fail(kImpossibleSize);
    if (setup_.tid && is_bare(std::bit_cast<std::array<uint64_t, 2>>(marker)[0])) {
      if (const size_t read = read_bare(clock, now, kMostMarkers - count, *stream)) {
        count += read - 1;
        continue;
      }
    }
    const uint64_t before =
        std::exchange(read_until_, clock.to_ns(marker.ticks - setup_.ticks_ahead, now));
    if (marker.kind == OPSTAT_MARK_OWNER && is_pooled() && marker.bytes == sizeof marker) {
      if (read_until_ > owners_until) head_ = tail_;  // the record of its start is yet to be read
      if (!has_more()) break;
      change_owner(marker.argument);
      stream = &timeline.thread_stream(stream_);
      count += 32;  // for the work that it takes
    } else if (!setup_.tid) {
      return fail("its ring has no owner");
    } else if (auto read = read_any(marker, words + 2, before, timeline, *stream); !read) {
      return read;
    }
    tail_ += marker.bytes;
  }
  // Release: pairs with the acquire in opstat_make_room_, before the program overwrites them.
  __atomic_store_n(&header().tail, tail_, __ATOMIC_RELEASE);
  return {};
}

Result<> RingReader::read_any(opstat_marker marker, const uint64_t* rest, uint64_t before,
                              profile::Timeline& timeline, profile::Timeline::Stream& stream) {
  const bool has_reading = setup_.groups && (marker.flags & OPSTAT_HAS_READING) != 0;
  const uint32_t turn = marker.flags >> OPSTAT_TURN_SHIFT;
  const size_t reading_words = has_reading ? setup_.groups->reading_words(turn) : 0;
  if (marker.bytes % 8 != 0 || marker.bytes < 16 + 8 * reading_words + payload_bytes(marker) ||
      marker.bytes > OPSTAT_MAX_MARKER_BYTES) {
    return fail(kImpossibleSize);
  }
  // A usage or an account is a part of the marker that follows it.
  if (last_usage_.first == tail_) before = last_usage_.second;
  if (marker.kind == OPSTAT_MARK_USAGE || marker.kind == OPSTAT_MARK_ACCOUNT)
    last_usage_ = {tail_ + marker.bytes, before};
  if (marker.kind == OPSTAT_MARK_ACCOUNT) {
    std::array<uint64_t, OPSTAT_MAX_MARKER_BYTES / 8> copy;
    const size_t words = marker.bytes / 8U - 2;
    for (size_t i = 0; i < words; ++i) copy[i] = load(rest[i]);
    accounts_.take(marker, {copy.data(), words}, read_until_, setup_.tid, *session_, timeline,
                   stream);
    return {};
  }
  const std::optional<profile::Input> decoded = session_->decode(marker, read_until_, setup_.tid);
  if (!decoded) return {};
  profile::Input input = *decoded;
  accounts_.note(input);
  if (input.kind == InputKind::kStart) {
    input = profile::Input::start(input.time, input.tid, input.open_calls(),
                                  setup_.after_inferences, setup_.resumes);
  }
  input.after_own_work = (marker.flags & OPSTAT_AFTER_OWN_WORK) != 0;
  backdater_.take(marker, before, input, timeline);
  if (input.kind == InputKind::kSpanBegin) {
    profile::Backdater::take_span(input, load(rest[0]), load(rest[1]), timeline);
  } else if (input.kind == InputKind::kWork) {
    stream.push(profile::Input::stated_work(input.time, input.tid, input.op(), input.shape(),
                                            {load(rest[0]), load(rest[1])}));
  } else if (input.kind == InputKind::kRequest) {
    push_request(input, rest, marker.argument, stream);
  } else if (input.kind == InputKind::kUsage) {
    profile::Input usage =
        profile::Input::of_usage(input.time, input.tid, {load(rest[0]), load(rest[1])});
    usage.after_own_work = input.after_own_work;
    stream.push(usage);
  } else if (has_reading) {
    std::array<uint64_t, OPSTAT_MAX_MARKER_BYTES / 8> copy;
    for (size_t i = 0; i < reading_words; ++i) copy[i] = without_stale_offset(load(rest[i]));
    setup_.groups->join(copy, turn, reading_);
    reading_.stale_times = (marker.flags & OPSTAT_STALE_TIMES) != 0;
    if (input.kind == InputKind::kBegin) more_by_register_ += reading_.stale_times ? 1 : -1;
    stream.push(input, &reading_);
  } else {
    stream.push(input);
  }
  return marker.kind == OPSTAT_MARK_GROWN ? move_to_larger_area(marker.argument) : Result<>();
}

}  // namespace opstat::daemon
