// A copy of the code that one process has generated, read through /proc with this user's rights.
// It outlasts both the code's mappings and the process.
#pragma once

#include <map>
#include <string>

#include "collectors/instructions/kernel_finder.h"
#include "os/code_mappings.h"
#include "os/fd.h"

namespace opstat::client {

class CodeCopy {
 public:
  // `id` is the process's in a report. Copies take their bytes from `room`, and give them back.
  // It reads from `memory_fd`, if the process has lent its own descriptor of /proc/PID/mem.
  CodeCopy(uint32_t pid, std::string id, size_t& room, int memory_fd = -1)
      : pid_(pid), id_(std::move(id)), room_(room), memory_fd_(memory_fd) {}
  CodeCopy(const CodeCopy&) = delete;
  CodeCopy& operator=(const CodeCopy&) = delete;
  ~CodeCopy();

  // Copies the pages that are new, and those that are due to be read again.
  void update(uint64_t now);
  uint64_t updated_ns() const { return updated_ns_; }

  // Nothing if the address was never copied, or has held kernels of different kinds.
  std::optional<collectors::Multiplications> around(uint64_t address);

 private:
  struct Page {
    // Code that only fills zeros replaces the last version. Any other change adds a version.
    std::vector<std::vector<uint8_t>> versions;
    uint64_t changed_ns = 0;
    uint64_t due_ns = 0;
  };

  void copy_mapping(const os::CodeMapping& mapping, const os::Fd& pagemap, const os::Fd& memory);
  void copy_page(uint64_t address, const os::Fd& memory);
  void give_up(Page& page);
  size_t read(size_t version, uint64_t address, std::span<uint8_t> out) const;

  uint32_t pid_;
  std::string id_;
  size_t& room_;
  int memory_fd_;
  bool is_readable_ = true;
  uint64_t updated_ns_ = 0;
  std::map<uint64_t, Page> pages_;  // by address
  size_t most_versions_ = 0;
  std::vector<collectors::KernelFinder> finders_;  // one for each version, until a page changes
};

}  // namespace opstat::client
