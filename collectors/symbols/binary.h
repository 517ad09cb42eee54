// Something that code comes from. It keeps its file open, so that it can be read when the process
// and its container have gone.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "collectors/symbols/elf_file.h"

namespace opstat::collectors {

class Binary {
 public:
  // Without a file, such as for "[vdso]", its code has no names.
  Binary(std::string path, os::Fd file);

  const std::string& path() const { return path_; }
  // False once it has been overwritten in place.
  bool is_unchanged() const;

  // These are for the thread that counts. The first reads a few bytes; the second knows nothing
  // until find_spin_functions has run.
  bool spins_by_code(uint64_t offset) const;
  bool spins_by_symbol(uint64_t offset) const;
  bool is_first_use() { return !std::exchange(used_, true); }

  // These are slow, and for other threads.
  void find_spin_functions();
  std::vector<CodeName> names_at(const std::vector<uint64_t>& offsets, bool lines);

 private:
  struct Known {
    CodeName name;
    bool line_looked_for = false;
  };

  void look_up(const std::vector<uint64_t>& offsets, bool lines);

  std::string path_;
  os::Fd file_;
  uint64_t modified_ns_;
  bool used_ = false;
  std::vector<std::pair<uint64_t, uint64_t>> spin_offsets_;
  std::atomic<bool> has_spin_offsets_ = false;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Known> known_;  // by offset
};

}  // namespace opstat::collectors
