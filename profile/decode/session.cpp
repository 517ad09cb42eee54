#include "profile/decode/session.h"

#include <atomic>
#include <cstring>

#include "os/text.h"

namespace opstat::profile {
namespace {

// The fence keeps the compiler from reading the program's memory again in place of the copy.
void copy_once(void* to, const std::byte* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace

Result<> Session::read_catalog() {
  // Acquire: pairs with the release in opstat_publish_catalog_.
  const uint64_t end = __atomic_load_n(&header().catalog_bytes, __ATOMIC_ACQUIRE);
  if (end < read_bytes_ || end > OPSTAT_CATALOG_BYTES)
    return fail("its catalog's size is impossible");
  while (read_bytes_ < end) {
    const std::byte* at = memory_.data() + OPSTAT_HEADER_BYTES + read_bytes_;
    opstat_entry entry{};
    copy_once(&entry, at, std::min<uint64_t>(sizeof entry, end - read_bytes_));
    const size_t text_bytes = size_t{entry.first_bytes} + entry.second_bytes;
    if (entry.bytes < sizeof entry + text_bytes || entry.bytes > end - read_bytes_ ||
        std::max(entry.first_bytes, entry.second_bytes) > OPSTAT_MAX_TEXT_BYTES) {
      return fail("an entry of its catalog has an impossible size");
    }
    std::string texts(text_bytes, '\0');
    copy_once(texts.data(), at + sizeof entry, text_bytes);
    if (auto read = read_entry(entry, texts); !read) return read;
    read_bytes_ += entry.bytes;
    pause_();
  }
  return {};
}

Result<> Session::read_entry(const opstat_entry& entry, std::string_view texts) {
  if (entry.handle && entry.handle != handles_ + 1) return fail("its handles are out of order");
  const std::string first = os::valid_utf8(texts.substr(0, entry.first_bytes));
  const std::string_view second = texts.substr(entry.first_bytes);
  Meaning made;
  if (entry.kind == OPSTAT_ENTRY_OP) {
    made.op = names_.intern_op(first, os::valid_utf8(second));
  } else if (entry.kind == OPSTAT_ENTRY_SHAPE) {
    made = {meaning(entry.parent).op, names_.intern_label(first)};
  } else if (entry.kind == OPSTAT_ENTRY_PHASE) {
    made.label = names_.intern_label(first);
  } else if (entry.kind == OPSTAT_ENTRY_DETAIL) {
    names_.set_detail(meaning(entry.parent).op, first, os::valid_utf8(second));
  } else if (entry.kind == OPSTAT_ENTRY_WORK && second.size() >= sizeof(Work)) {
    std::array<uint64_t, 2> work{};
    std::memcpy(work.data(), second.data(), sizeof work);
    names_.set_work(meaning(entry.parent).op, meaning(entry.parent).label, {work[0], work[1]});
  } else if (entry.kind == OPSTAT_ENTRY_ROLE && second.size() == 1) {
    const auto role = static_cast<Role>(second[0]);
    if (role <= Role::kEstimated) names_.set_role(meaning(entry.parent).op, role);
  } else if (entry.kind == OPSTAT_ENTRY_RUNTIME) {
    names_.set_runtime(first, os::valid_utf8(second));
  } else if (entry.kind == OPSTAT_ENTRY_NOTE) {
    names_.add_note(first);
  }
  if (entry.handle) add_handle(made);
  return {};
}

void Session::add_handle(Meaning made) {
  constexpr size_t kInUnit = 32;
  if (handles_++ == meanings_.size() && (handles_ % kInUnit != 0 || names_.admit_unit()))
    meanings_.push_back(made);
}

bool Session::decode(opstat_marker marker, Input& input) {
  if (marker.kind == OPSTAT_MARK_GROWN || marker.kind == OPSTAT_MARK_EXPECT)
    marker.kind = OPSTAT_MARK_READING;
  if (marker.kind == OPSTAT_MARK_BEGIN_EARLIER) marker.kind = OPSTAT_MARK_BEGIN;
  if (marker.kind < OPSTAT_MARK_BEGIN || marker.kind > OPSTAT_MARK_SPAN) return false;
  static_assert(OPSTAT_MARK_SPAN - OPSTAT_MARK_BEGIN == static_cast<int>(InputKind::kSpanBegin));
  input.kind = static_cast<InputKind>(marker.kind - OPSTAT_MARK_BEGIN);
  input.first = marker.argument;
  input.after_own_work = (marker.flags & OPSTAT_AFTER_OWN_WORK) != 0;
  if (input.kind == InputKind::kBegin || input.kind == InputKind::kEnd ||
      input.kind == InputKind::kEndAs || input.kind == InputKind::kHelpOpBegin ||
      input.kind == InputKind::kSpanBegin) {
    const Meaning meant = meaning(marker.argument);
    input.first = meant.op;
    input.second = meant.label;
  } else if (input.kind == InputKind::kPhase && marker.argument) {
    input.first = meaning(marker.argument).label;
  } else if (input.kind == InputKind::kResume) {
    input.first = marker.argument >> 16;
    input.second = marker.argument & 0xffff;
  }
  return true;
}

Session::Meaning Session::unknown(uint32_t handle) {
  return {handle - 1 < handles_ ? kOtherOp : names_.intern_op("(undefined handle)", "")};
}

uint64_t Session::take_lost_calls() { return take_rise(header().lost_calls, lost_calls_); }

bool Session::catalog_overflowed() const {
  return __atomic_load_n(&header().refused_entries, __ATOMIC_RELAXED) != 0;
}

void Session::set_parked(bool parked) {
  // Not written needlessly: that would take the cache line from the program.
  if (__atomic_load_n(&header().parked, __ATOMIC_RELAXED) != parked) {
    __atomic_store_n(&header().parked, parked, __ATOMIC_RELAXED);
  }
}

uint64_t take_rise(const uint64_t& shared, uint64_t& seen) {
  const uint64_t rise = minus_or_zero(__atomic_load_n(&shared, __ATOMIC_RELAXED), seen);
  seen += rise;
  return rise;
}

}  // namespace opstat::profile
