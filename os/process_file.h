// The few files of another process that it takes to name its code and to tell its container. The
// broker opens these and no others.
#pragma once

#include <sys/types.h>

#include <array>
#include <climits>
#include <cstdint>

#include "os/error.h"
#include "os/fd.h"

namespace opstat::os {

struct FileRequest {
  enum class Kind : uint32_t {
    kMaps,
    kBinary,   // an ELF file, by its path and inode
    kPerfMap,  // /tmp/perf-PID.map, by the pid that it knows itself by, and its owner
    kPidNamespace,
    kUserNamespace,
  };

  Kind kind = Kind::kMaps;
  uint32_t pid = 0;
  uint32_t own_pid = 0;
  uid_t owner = 0;
  uint64_t inode = 0;
  std::array<char, PATH_MAX> path{};
};

// For reading. It looks under the process's root, and then under ours: it may have ended.
Result<Fd> open_process_file(const FileRequest& request);

}  // namespace opstat::os
