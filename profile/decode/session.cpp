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

Work work_in(std::string_view payload) {
  std::array<uint64_t, 6> words{};
  std::memcpy(words.data(), payload.data(), std::min(payload.size(), sizeof words));
  const auto [flops, bytes, weights, kv_cache, activations, type] = words;
  return {flops,    bytes,       weights,
          kv_cache, activations, static_cast<uint8_t>(type < Work::kTypes.size() ? type : 0)};
}

}  // namespace

Result<bool> Session::read_catalog(os::Deadline deadline) {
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
    if (auto read = read_entry(entry, texts); !read) return fail(read.error());
    read_bytes_ += entry.bytes;
    if (deadline.has_passed()) break;
  }
  return read_bytes_ == end;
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
  } else if (entry.kind == OPSTAT_ENTRY_WORK && second.size() >= 2 * sizeof(uint64_t)) {
    names_.set_work(meaning(entry.parent).op, meaning(entry.parent).label, work_in(second));
  } else if (entry.kind == OPSTAT_ENTRY_ROLE && second.size() == 1) {
    const auto role = static_cast<Role>(second[0]);
    if (role == Role::kLayer || role == Role::kKernel || role == Role::kOpaque ||
        role == Role::kEstimated)
      names_.set_role(meaning(entry.parent).op, role);
  } else if (entry.kind == OPSTAT_ENTRY_MARKED_POOL) {
    names_.set_marked_pool(meaning(entry.parent).op);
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

std::optional<Input> Session::decode(opstat_marker marker, uint64_t time, uint32_t tid) {
  using enum InputKind;
  const uint32_t argument = marker.argument;
  const auto of_op = [&](InputKind kind) {
    const Meaning meant = meaning(argument);
    return Input::of_op(time, tid, kind, meant.op, meant.label);
  };
  switch (marker.kind) {
    case OPSTAT_MARK_BEGIN:
    case OPSTAT_MARK_BEGIN_EARLIER:
      return of_op(kBegin);
    case OPSTAT_MARK_END:
      return of_op(kEnd);
    case OPSTAT_MARK_END_AS:
      return of_op(kEndAs);
    case OPSTAT_MARK_HELP_OP_BEGIN:
      return of_op(kHelpOpBegin);
    case OPSTAT_MARK_SPAN:
      return of_op(kSpanBegin);
    case OPSTAT_MARK_WORK:
      return of_op(kWork);
    case OPSTAT_MARK_USAGE:
      return Input::of_usage(time, tid, {});
    case OPSTAT_MARK_REQUEST:
      return Input::request(time, tid, {}, 0);
    case OPSTAT_MARK_UNMARKED_WORKERS:
      return Input::with_argument(time, tid, kUnmarkedWorkers, 0);
    case OPSTAT_MARK_COST:
      return Input::with_argument(time, tid, kCost, argument);
    case OPSTAT_MARK_TOKENS:
      return Input::with_argument(time, tid, kTokens, argument);
    case OPSTAT_MARK_HELP_BEGIN:
      return Input::with_argument(time, tid, kHelpBegin, argument);
    case OPSTAT_MARK_TICKET:
      return Input::with_argument(time, tid, kTicket, argument);
    case OPSTAT_MARK_ITERATION_BEGIN:
      return Input::with_argument(time, tid, kInferenceBegin, argument);
    case OPSTAT_MARK_PHASE:
      return Input::with_argument(time, tid, kPhase, argument ? meaning(argument).label : kNoLabel);
    case OPSTAT_MARK_START:
      return Input::start(time, tid, argument, false, false);
    case OPSTAT_MARK_RESUME:
      return Input::resume(time, tid, argument >> 16, argument & 0xffff);
    case OPSTAT_MARK_HELP_END:
      return Input{time, tid, kHelpEnd};
    case OPSTAT_MARK_ITERATION_END:
      return Input{time, tid, kInferenceEnd};
    case OPSTAT_MARK_GAP:
      return Input{time, tid, kGap};
    case OPSTAT_MARK_TRIAL:
      return Input{time, tid, kTrial};
    case OPSTAT_MARK_WAIT_BEGIN:
      return Input{time, tid, kWaitBegin};
    case OPSTAT_MARK_WAIT_END:
      return Input{time, tid, kWaitEnd};
    case OPSTAT_MARK_IDLE:
      return Input{time, tid, kIdle};
    case OPSTAT_MARK_READING:
    case OPSTAT_MARK_GROWN:
    case OPSTAT_MARK_EXPECT:
      return Input{time, tid, kReading};
    default:
      return std::nullopt;
  }
}

Session::Meaning Session::unknown(uint32_t handle) {
  return {handle - 1 < handles_ ? kOtherOp : names_.intern_op("(undefined handle)", "")};
}

uint64_t Session::take_lost_calls() { return take_rise(header().lost_calls, lost_calls_); }

bool Session::catalog_overflowed() const {
  return __atomic_load_n(&header().refused_entries, __ATOMIC_RELAXED) != 0;
}

void Session::set_workers(std::span<const uint32_t> tids) {
  for (size_t index = 0; index < workers_.size(); ++index)
    set(header().workers[index], workers_[index] = index < tids.size() ? tids[index] : 0);
}

// Not written needlessly: that would take the cache line from the program.
void Session::set(uint32_t& field, uint32_t value) {
  if (__atomic_load_n(&field, __ATOMIC_RELAXED) != value)
    __atomic_store_n(&field, value, __ATOMIC_RELAXED);
}

uint64_t take_rise(const uint64_t& shared, uint64_t& seen) {
  const uint64_t rise = minus_or_zero(__atomic_load_n(&shared, __ATOMIC_RELAXED), seen);
  seen += rise;
  return rise;
}

}  // namespace opstat::profile
