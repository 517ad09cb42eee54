#include "os/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>

namespace opstat::os {

Result<Mapping> Mapping::create(int fd, size_t bytes, bool writable) {
  void* data = mmap(nullptr, bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
  if (data == MAP_FAILED) return fail_errno("cannot map memory");
  Mapping mapping;
  mapping.data_ = static_cast<std::byte*>(data);
  mapping.bytes_ = bytes;
  return mapping;
}

Mapping::Mapping(Mapping&& other) noexcept { *this = std::move(other); }

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Mapping::~Mapping() {
  if (data_) munmap(data_, bytes_);
}

void Mapping::fill(size_t offset, size_t bytes) const {
  const size_t before = offset % page_size();
  madvise(data_ + offset - before, bytes + before, MADV_POPULATE_WRITE);
}

void Mapping::discard(size_t offset, size_t bytes) const {
  const size_t page = page_size();
  const size_t start = (offset + page - 1) / page * page;
  const size_t end = (offset + bytes) / page * page;
  if (start < end) madvise(data_ + start, end - start, MADV_REMOVE);
}

Result<SharedMemory> SharedMemory::create(const char* name, size_t bytes) {
  Fd fd(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd || ftruncate(fd.get(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return fail_errno("cannot make shared memory");
  }
  auto mapping = Mapping::create(fd.get(), bytes, true);
  if (!mapping) return fail(mapping.error());
  return SharedMemory{std::move(fd), std::move(*mapping)};
}

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

}  // namespace opstat::os
