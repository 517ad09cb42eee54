#pragma once

#include <cstddef>

#include "os/error.h"
#include "os/fd.h"

namespace opstat::os {

// Owns a shared mapping of a descriptor.
class Mapping {
 public:
  // Under a limit on addresses, it leaves enough of them for the heap and for threads.
  static Result<Mapping> create(int fd, size_t bytes, bool writable, uint64_t offset = 0);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  std::byte* data() const { return data_; }
  size_t size() const { return bytes_; }

  // Gives a range its pages now, and takes back those that lie wholly in it.
  void fill(size_t offset, size_t bytes) const;
  void discard(size_t offset, size_t bytes) const;

  template <typename Header>
  Header& header() const {
    return *reinterpret_cast<Header*>(data_);
  }

 private:
  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
};

// Zeroed memory for another process to map. Its size is sealed, so that the other process cannot
// make our accesses fault.
Result<Fd> sealed_memory(const char* name, size_t bytes);

// The same, mapped here too.
struct SharedMemory {
  static Result<SharedMemory> create(const char* name, size_t bytes);

  Fd fd;
  Mapping mapping;
};

size_t page_size();
bool has_address_limit();

}  // namespace opstat::os
