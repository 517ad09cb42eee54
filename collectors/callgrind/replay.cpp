#include "collectors/callgrind/replay.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "os/text.h"

namespace opstat::collectors {
namespace {

using profile::InputKind;

// Each event is the sum of some of Callgrind's columns.
const std::vector<std::string_view>& columns_of(const Event& event) {
  static const std::map<std::string_view, std::vector<std::string_view>> kColumns{
      {"", {}},
      {"instructions", {"Ir"}},
      {"L1-dcache-loads", {"Dr"}},
      {"L1-dcache-stores", {"Dw"}},
      {"L1-dcache-load-misses", {"D1mr"}},
      {"L1-dcache-store-misses", {"D1mw"}},
      {"L1-icache-load-misses", {"I1mr"}},
      {"l1d-misses", {"D1mr", "D1mw"}},
      {"LLC-load-misses", {"DLmr"}},
      {"llc-misses", {"ILmr", "DLmr", "DLmw"}},
      {"dram-bytes", {"ILmr", "DLmr", "DLmw"}},
      {"cache-references", {"I1mr", "D1mr", "D1mw"}},
      {"cache-misses", {"ILmr", "DLmr", "DLmw"}}};
  return kColumns.at(kColumns.contains(event.generic_name) ? std::string_view(event.generic_name)
                                                           : "");
}

profile::EventMask simulated(const std::vector<Event>& events) {
  profile::EventMask mask = 0;
  for (size_t index = 0; index < events.size(); ++index)
    mask |= events[index].unavailable ? 0 : profile::bit(index);
  return mask;
}

// Callgrind does not quote a path that has spaces.
std::string_view program_in(std::string_view command) {
  std::error_code ignored;
  for (size_t end = 0; end != std::string_view::npos;) {
    end = command.find(' ', end + 1);
    if (std::filesystem::is_regular_file(command.substr(0, end), ignored))
      return command.substr(0, end);
  }
  return command.substr(0, command.find(' '));
}

// Callgrind describes a cache as "1048576 B, 64 B, 16-way associative".
uint64_t line_bytes_in(std::string_view description) {
  const auto words = os::split(description, ' ');
  return words.size() > 2 ? os::parse_number(words[2]).value_or(0) : 0;
}

uint64_t hex(std::string_view digits) {
  return os::parse_number(fmt::format("0x{}", digits)).value_or(0);
}

}  // namespace

profile::EventLayout CallgrindReplay::plan(std::vector<Event>& events) {
  for (Event& event : events) {
    const auto& columns = columns_of(event);
    const std::string_view last = columns.empty() ? "" : columns.back();
    event.unavailable.reset();
    if (columns.empty()) event.unavailable = "only instructions and caches are simulated";
    event.level = event.generic_name == "cache-references" ? ""
                  : last.starts_with("DL")                 ? "LL"
                  : last.starts_with("D1")                 ? "L1D"
                                                           : "";
    event.meaning = event.generic_name == "cache-references" ? "simulated last-level accesses" : "";
    if (event.generic_name != "dram-bytes") continue;
    event.level = "";
    event.meaning = "a line's bytes for each simulated last-level miss";
  }
  return {.count = events.size(), .faults = {}, .cpu_time = {}, .group = simulated(events)};
}

Result<> CallgrindReplay::read(const std::string& path) {
  std::ifstream file(path);
  if (!file) return fail_errno("cannot read " + path);
  for (std::string line; std::getline(file, line);) read_line(line);
  if (file.bad()) return fail_errno("cannot read " + path);
  end_dump();
  for (const auto& [slot, thread] : threads_) {
    push({now_, thread.tid, InputKind::kThreadExit}, thread.marks ? &thread.reading : nullptr);
  }
  return {};
}

// Most lines are counts by function, which have no colon after their first word.
void CallgrindReplay::read_line(std::string_view line) {
  const size_t colon = line.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
  if (colon == std::string_view::npos || line[colon] != ':') return;
  const std::string_view key = line.substr(0, colon);
  const std::string_view value = os::trim(line.substr(colon + 1));
  if (key == "cmd") {
    command_ = os::valid_utf8(os::split(program_in(value), '/').back());
  } else if (key == "part" && value != dump_) {
    end_dump();
    dump_ = value;
  } else if (key == "thread") {
    slot_ = os::parse_number(value).value_or(0);
  } else if (key == "events") {
    const auto names = os::split(value, ' ');
    columns_.assign(names.begin(), names.end());
  } else if (key == "desc" && value.starts_with("Trigger: ")) {
    trigger_ = value.substr(9);
  } else if (key == "desc" && value.find(" cache: ") == 2) {
    caches_[std::string(value.substr(0, 2))] = os::valid_utf8(value.substr(10));
    if (value.starts_with("LL")) line_bytes_ = line_bytes_in(value.substr(10));
  } else if (key == "totals") {
    add_counts(value);
  }
}

// What the thread has counted there before its first marker stays an unmarked thread's.
void CallgrindReplay::take_slot(uint64_t kernels_id) {
  const auto early = threads_.extract(kEarlySlots + kernels_id);
  if (!early) return;
  if (const auto unmarked = threads_.find(slot_); unmarked != threads_.end())
    push({now_, unmarked->second.tid, InputKind::kThreadExit});
  threads_[slot_] = early.mapped();
}

void CallgrindReplay::add_counts(std::string_view totals) {
  const bool is_early = trigger_.starts_with("Client Request: opstat-before ");
  const bool introduces = is_early || trigger_.starts_with("Client Request: opstat-thread ");
  if (totals == "0" && !introduces) return;
  const uint64_t kernels_id = introduces ? hex(os::split(trigger_, ' ').back()) : 0;
  if (is_early) slot_ = kEarlySlots + kernels_id;
  if (introduces && !is_early) take_slot(kernels_id);
  Thread& thread = threads_[slot_];
  if (!thread.tid) {
    thread.tid = ++last_tid_;
    thread.reading.events = simulated(events_);
    push(profile::Input::sampling(now_, thread.tid, thread.reading.events, 0));
  }
  if (introduces) {
    slots_[kernels_id] = slot_;
    target_.on_marking_thread(thread.tid);
  }
  const auto values = os::split(totals, ' ');  // without the zeros at its end
  profile::for_each_event(thread.reading.events, [&](size_t event) {
    const auto& wanted = columns_of(events_[event]);
    uint64_t count = 0;
    for (size_t column = 0; column < std::min(values.size(), columns_.size()); ++column) {
      if (std::count(wanted.begin(), wanted.end(), columns_[column]) > 0)
        count += os::parse_number(values[column]).value_or(0);
    }
    if (events_[event].generic_name == "dram-bytes") count *= line_bytes_;
    if (thread.marks) {
      thread.reading.values[event] += count;
    } else if (count) {
      push(profile::Input::sample(now_, thread.tid, event, count));
    }
  });
}

// A dump's marker comes after all its parts: "dump opstat THREAD KIND ARGUMENT TIME".
void CallgrindReplay::end_dump() {
  const auto words = os::split(trigger_, ' ');
  if (words.size() != 6 || words[1] != "opstat" || !target_.session) return;
  const auto slot = slots_.find(hex(words[2]));
  if (slot == slots_.end()) return;
  Thread& thread = threads_[slot->second];
  thread.marks = true;
  now_ = std::max(now_, hex(words[5]));
  const opstat_marker marker{static_cast<uint8_t>(hex(words[3])), 0, 0,
                             static_cast<uint32_t>(hex(words[4])), 0};
  // The hook marks a thread's exit with a kind that no ring has.
  profile::Input input = target_.session->decode(marker, now_, thread.tid)
                             .value_or(profile::Input{now_, thread.tid, InputKind::kThreadExit});
  if (marker.kind == OPSTAT_MARK_ITERATION_BEGIN)
    inferences_ = marker.argument == OPSTAT_ITERATION_PROGRAMS_FIRST ? 1 : inferences_ + 1;
  const bool ends = input.kind == InputKind::kThreadExit;
  if (marker.kind == OPSTAT_MARK_BEGIN_EARLIER) {  // all since the marker before is its own
    push(profile::Input::of_op(now_, thread.tid, InputKind::kEarlierBegin, input.op(),
                               input.shape()));
    input.kind = InputKind::kReading;
  }
  push(input, &thread.reading);
  if (ends) {
    threads_.erase(slot->second);
    slots_.erase(slot);
  }
  target_.on_progress(now_);
}

void CallgrindReplay::push(profile::Input input, const profile::Reading* reading) {
  target_.timeline.daemon_stream().push(input, reading);
}

}  // namespace opstat::collectors
