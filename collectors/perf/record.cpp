#include "collectors/perf/record.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include <cstring>

#include "collectors/perf/sample.h"
#include "collectors/request/request.h"

namespace opstat::collectors {
namespace {

using profile::InputKind;

struct Named {
  uint32_t pid;
  uint32_t tid;
};

struct Task {
  uint32_t pid;
  uint32_t parent_pid;
  uint32_t tid;
  uint32_t parent_tid;
  uint64_t time;
};

struct Map {
  uint32_t pid;
  uint32_t tid;
  uint64_t start;
  uint64_t bytes;
  uint64_t offset;
  uint32_t major;
  uint32_t minor;
  uint64_t inode;
  uint64_t generation;
  uint32_t protection;
  uint32_t flags;
};

std::string_view text_in(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return text.substr(0, text.find('\0'));
}

template <typename T>
T copy_from(std::span<const std::byte> bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

}  // namespace

std::optional<Record> parse_record(std::span<const std::byte> bytes) {
  if (bytes.size() < sizeof(perf_event_header)) return std::nullopt;
  const auto header = copy_from<perf_event_header>(bytes);
  auto body = bytes.subspan(sizeof header);
  const auto fields = header.type == PERF_RECORD_SAMPLE ? parse_sample(body, kCpuSampleType)
                                                        : take_sample_id(body, kCpuSampleType);
  if (!fields) return std::nullopt;
  Record record;
  record.pid = fields->pid;
  record.input = {fields->time, fields->tid, InputKind::kFault};

  if (header.type == PERF_RECORD_SAMPLE) {
    record.sampled_id = fields->id;
    record.input =
        profile::Input::record(fields->time, fields->tid, InputKind::kFault, 1, fields->address);
  } else if (header.type == PERF_RECORD_MMAP2 && body.size() > sizeof(Map)) {
    const auto map = copy_from<Map>(body);
    record.mapped = {map.start, map.start + map.bytes, map.offset, makedev(map.major, map.minor),
                     map.inode};
    record.name = text_in(body.subspan(sizeof map));
  } else if (header.type == PERF_RECORD_SWITCH) {
    record.input.kind = InputKind::kSwitchIn;
    if (header.misc & PERF_RECORD_MISC_SWITCH_OUT) {
      record.input = profile::Input::switch_out(
          fields->time, fields->tid, (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0);
    }
  } else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
    const auto task = copy_from<Task>(body);
    const bool starts = header.type == PERF_RECORD_FORK;
    record.pid = task.pid;
    record.parent_pid = task.parent_pid;
    record.input.tid = task.tid;
    record.input.kind = starts ? InputKind::kThreadStart : InputKind::kThreadExit;
  } else if (header.type == PERF_RECORD_COMM && body.size() > sizeof(Named)) {
    const auto named = copy_from<Named>(body);
    record.pid = named.pid;
    record.input.tid = named.tid;
    record.input.kind = InputKind::kExec;
    record.name = text_in(body.subspan(sizeof named));
    record.only_name = (header.misc & PERF_RECORD_MISC_COMM_EXEC) == 0;
  } else {
    return std::nullopt;
  }
  // A thread that is being reaped has lost its ids.
  const auto valid = [](uint32_t id) { return id > 0 && id <= INT32_MAX; };
  if (!valid(record.pid) || !valid(record.input.tid)) return std::nullopt;
  return record;
}

}  // namespace opstat::collectors
