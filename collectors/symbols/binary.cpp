#include "collectors/symbols/binary.h"

#include <sys/stat.h>

#include <algorithm>

#include "collectors/instructions/kernel_finder.h"
#include "collectors/symbols/spin_loops.h"
#include "os/clock.h"

namespace opstat::collectors {
namespace {

uint64_t modified_ns(const os::Fd& file) {
  struct stat status {};
  fstat(file.get(), &status);
  return static_cast<uint64_t>(status.st_mtim.tv_sec) * os::kSecond +
         static_cast<uint64_t>(status.st_mtim.tv_nsec);
}

}  // namespace

Binary::Binary(std::string path, os::Fd file)
    : path_(std::move(path)), file_(std::move(file)), modified_ns_(modified_ns(file_)) {}

bool Binary::is_unchanged() const { return file_ && modified_ns(file_) == modified_ns_; }

bool Binary::spins_by_code(uint64_t offset) const {
  return is_pool_library(path_) || is_at_spin_hint(file_, offset);
}

bool Binary::spins_by_symbol(uint64_t offset) const {
  // Acquire: pairs with the release in find_spin_functions.
  return has_spin_offsets_.load(std::memory_order_acquire) &&
         std::any_of(spin_offsets_.begin(), spin_offsets_.end(), [&](const auto& range) {
           return range.first <= offset && offset < range.second;
         });
}

void Binary::find_spin_functions() {
  constexpr size_t kMost = 256;
  if (!is_unchanged()) return;
  const ElfFile elf(file_);
  elf.for_each_function([&](uint64_t start, uint64_t end, const char* name) {
    const auto offset = is_spin_function(name) ? elf.offset_of(start) : std::nullopt;
    if (offset && spin_offsets_.size() < kMost)
      spin_offsets_.emplace_back(*offset, *offset + end - start);
  });
  has_spin_offsets_.store(true, std::memory_order_release);
}

void Binary::look_up(const std::vector<uint64_t>& offsets, bool lines) {
  const ElfFile elf(file_);
  const bool is_native = elf.is_native();
  KernelFinder finder([&](uint64_t offset, std::span<uint8_t> out) {
    const ssize_t bytes = pread(file_.get(), out.data(), out.size(), static_cast<off_t>(offset));
    return static_cast<size_t>(std::max<ssize_t>(bytes, 0));
  });
  ElfFile::Names wanted;
  for (const uint64_t offset : offsets) {
    Known& known = known_[offset];
    known.line_looked_for = lines;
    known.name.address = elf.address_at(offset).value_or(offset);
    if (is_native && !known.name.multiplications)
      known.name.multiplications = finder.around(offset);
    wanted[known.name.address] = &known.name;
  }
  const os::Fd debug_file = elf.open_debug_file();
  const ElfFile debug(debug_file);
  for (const ElfFile* each : {&elf, &debug}) {
    each->add_symbols(wanted);
    if (lines) each->add_lines(wanted);
  }
}

std::vector<CodeName> Binary::names_at(const std::vector<uint64_t>& offsets, bool lines) {
  constexpr size_t kMostKnown = 65'536;
  const std::lock_guard lock(mutex_);
  if (known_.size() > kMostKnown) known_.clear();
  std::vector<uint64_t> missing;
  for (const uint64_t offset : offsets) {
    const auto found = known_.find(offset);
    if (found == known_.end() || (lines && !found->second.line_looked_for))
      missing.push_back(offset);
  }
  if (!missing.empty() && is_unchanged()) look_up(missing, lines);
  std::vector<CodeName> names;
  for (const uint64_t offset : offsets) {
    const auto found = known_.find(offset);
    names.push_back(found == known_.end() ? CodeName{offset, "", "", 0} : found->second.name);
  }
  return names;
}

}  // namespace opstat::collectors
