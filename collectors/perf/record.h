// The records in a Tap's ring, as request.cpp asks for them.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "profile/input.h"

namespace opstat::collectors {

// A range of a process's addresses that can run.
struct MappedCode {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;  // in its file
  uint64_t device = 0;
  uint64_t inode = 0;  // 0 if it has none
};

struct Record {
  uint32_t pid = 0;  // 0 for what may concern any process, such as a loss
  profile::Input input;
  // Of a thread that starts: who started it.
  uint32_t parent_pid = 0;
  // With kExec, and alone for a thread that is renamed. It points into the parsed bytes.
  std::string_view name;
  bool only_name = false;
  // Of a sample: the event that took it. The input is that of one fault.
  std::optional<uint64_t> sampled_id;
  // Then `name` is its path, and the input has only a time.
  std::optional<MappedCode> mapped;
};

// Takes one whole record. Returns nothing for one of no use, or one that is too short.
std::optional<Record> parse_record(std::span<const std::byte> bytes);

}  // namespace opstat::collectors
