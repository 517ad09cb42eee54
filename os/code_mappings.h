// The executable mappings in a process's /proc/PID/maps.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace opstat::os {

struct CodeMapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  std::string_view path;  // a part of the text
};

std::vector<CodeMapping> code_mappings_in(std::string_view maps);

// Whether a mapping holds code that was made at run time.
bool is_generated_code(uint64_t inode, std::string_view path);

}  // namespace opstat::os
