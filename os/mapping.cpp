#include "os/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

namespace opstat::os {
namespace {

rlim_t address_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

bool has_addresses_for(size_t bytes) {
  void* trial = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

}  // namespace

bool has_address_limit() { return address_limit() != RLIM_INFINITY; }

Result<Mapping> Mapping::create(int fd, size_t bytes, bool writable, uint64_t offset) {
  if (has_address_limit() &&
      !has_addresses_for(bytes + std::min<rlim_t>(address_limit() / 4, size_t{512} << 20)))
    return fail(Error{"opstat is near its limit on addresses; raise `ulimit -v`", ENOMEM});
  void* data = mmap(nullptr, bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd,
                    static_cast<off_t>(offset));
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

Result<Fd> sealed_memory(const char* name, size_t bytes) {
  Fd fd(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd || ftruncate(fd.get(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return fail_errno("cannot make shared memory");
  }
  return fd;
}

Result<SharedMemory> SharedMemory::create(const char* name, size_t bytes) {
  auto fd = sealed_memory(name, bytes);
  auto mapping =
      fd.and_then([&](const Fd& made) { return Mapping::create(made.get(), bytes, true); });
  if (!mapping) return fail(mapping.error());
  return SharedMemory{std::move(*fd), std::move(*mapping)};
}

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

}  // namespace opstat::os
