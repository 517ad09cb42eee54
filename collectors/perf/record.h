// The kernel's records, as opstat asks for them: with a thread id and a time, and nothing else.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "profile/input.h"

namespace opstat::collectors {

struct Record {
  uint32_t pid = 0;  // 0 for a loss, which may be any process's
  profile::Input input;
  // Of a thread that starts: who started it.
  uint32_t parent_pid = 0;
  // With kExec, and alone for a thread that is renamed. It points into the parsed bytes.
  std::string_view name;
  bool only_name = false;
};

// Takes one whole record. Returns nothing for one of no use, or one that is too short.
std::optional<Record> parse_record(std::span<const std::byte> bytes);

}  // namespace opstat::collectors
