#include "collectors/perf/record.h"

#include <linux/perf_event.h>

#include <cstring>

namespace opstat::collectors {
namespace {

using profile::InputKind;

// It is the whole of a sample, and ends every other record.
struct Identity {
  uint32_t pid;
  uint32_t tid;
  uint64_t time;
};

struct Task {
  uint32_t pid;
  uint32_t parent_pid;
  uint32_t tid;
  uint32_t parent_tid;
  uint64_t time;
};

template <typename T>
T copy_from(std::span<const std::byte> bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

}  // namespace

std::optional<Record> parse_record(std::span<const std::byte> bytes) {
  if (bytes.size() < sizeof(perf_event_header) + sizeof(Identity)) return std::nullopt;
  const auto header = copy_from<perf_event_header>(bytes);
  const auto identity = copy_from<Identity>(bytes.last(sizeof(Identity)));
  const auto body = bytes.first(bytes.size() - sizeof(Identity)).subspan(sizeof header);
  Record record;
  record.pid = identity.pid;
  record.input = {identity.time, identity.tid, InputKind::kFault};

  if (header.type == PERF_RECORD_SWITCH) {
    const bool out = (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
    record.input.kind = out ? InputKind::kSwitchOut : InputKind::kSwitchIn;
  } else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
    const auto task = copy_from<Task>(body);
    const bool starts = header.type == PERF_RECORD_FORK;
    record.pid = task.pid;
    record.parent_pid = task.parent_pid;
    record.input.tid = task.tid;
    record.input.kind = starts ? InputKind::kThreadStart : InputKind::kThreadExit;
  } else if (header.type == PERF_RECORD_COMM && body.size() > 8) {
    const auto named = copy_from<Identity>(body.first(8));
    const std::string_view name(reinterpret_cast<const char*>(body.data()) + 8, body.size() - 8);
    record.pid = named.pid;
    record.input.tid = named.tid;
    record.input.kind = InputKind::kExec;
    record.name = name.substr(0, name.find('\0'));
    record.only_name = (header.misc & PERF_RECORD_MISC_COMM_EXEC) == 0;
  } else if (header.type != PERF_RECORD_SAMPLE) {
    return std::nullopt;
  }
  // A thread that is being reaped has lost its ids.
  const auto valid = [](uint32_t id) { return id > 0 && id <= INT32_MAX; };
  if (!valid(record.pid) || !valid(record.input.tid)) return std::nullopt;
  return record;
}

}  // namespace opstat::collectors
