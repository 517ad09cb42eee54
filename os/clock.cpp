#include "os/clock.h"

#include <sstream>

#include "os/procfs.h"

namespace opstat::os {
namespace {

uint64_t offset_in(const std::string& folder) {
  std::istringstream offsets(read_file(folder + "/timens_offsets").value_or(""));
  std::string monotonic;
  int64_t seconds = 0;
  uint64_t ns = 0;
  offsets >> monotonic >> seconds >> ns;
  return static_cast<uint64_t>(seconds) * kSecond + ns;
}

}  // namespace

uint64_t clock_offset_of(uint32_t pid) { return offset_in(fmt::format("/proc/{}", pid)); }

const uint64_t kOwnClockOffset = offset_in("/proc/self");

}  // namespace opstat::os
