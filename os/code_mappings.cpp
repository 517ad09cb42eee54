#include "os/code_mappings.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <charconv>

#include "os/text.h"

namespace opstat::os {

// A line is "START-END r-xp OFFSET MAJOR:MINOR INODE PATH".
std::vector<CodeMapping> code_mappings_in(std::string_view maps) {
  std::vector<CodeMapping> mappings;
  for (std::string_view line : split(maps, '\n')) {
    const size_t access = line.find(' ');
    if (access == std::string_view::npos || line.size() < access + 6 || line[access + 3] != 'x')
      continue;
    const auto take = [&](int base = 16) {
      uint64_t number = 0;
      const char* end = std::from_chars(line.data(), line.data() + line.size(), number, base).ptr;
      line.remove_prefix(std::min(static_cast<size_t>(end - line.data()) + 1, line.size()));
      return number;
    };
    CodeMapping& mapping = mappings.emplace_back();
    mapping.start = take();
    mapping.end = take();
    line.remove_prefix(std::min(sizeof "r-xp", line.size()));
    mapping.offset = take();
    const auto major = static_cast<unsigned>(take());
    mapping.device = makedev(major, static_cast<unsigned>(take()));
    mapping.inode = take(10);
    mapping.path = line.substr(std::min(line.find_first_not_of(' '), line.size()));
  }
  return mappings;
}

bool is_generated_code(uint64_t inode, std::string_view path) {
  return inode == 0 ? path != "[vdso]"
                    : path.starts_with("/memfd:") || path.starts_with("/dev/zero");
}

}  // namespace opstat::os
