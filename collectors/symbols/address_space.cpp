#include "collectors/symbols/address_space.h"

#include "os/clock.h"
#include "os/code_mappings.h"
#include "os/procfs.h"

namespace opstat::collectors {
namespace {

constexpr size_t kMostRanges = 65'536;
constexpr size_t kMostSpots = 262'144;
constexpr size_t kMostMapsBytes = size_t{64} << 20;
constexpr profile::CodeId kUnknownCode = 1;

}  // namespace

AddressSpace::AddressSpace(Binaries& binaries, uint32_t pid, uid_t owner)
    : binaries_(binaries), pid_(pid), own_pid_(os::own_pid_of(pid)), owner_(owner) {
  for (const char* name : {"(other)", "[unknown]"})
    spots_.push_back({std::make_shared<Binary>(name, os::Fd())});
}

void AddressSpace::add(uint64_t time, const MappedCode& code, std::string_view path) {
  if (coming_.size() >= kMostRanges || code.end <= code.start) return;
  const bool generated = os::is_generated_code(code.inode, path);
  generates_code_ = generates_code_ || generated;
  coming_.emplace(time,
                  Range{code, generated ? nullptr : binaries_.find(pid_, owner_, code, path)});
}

void AddressSpace::read_maps(uint64_t time) {
  const os::Fd file = binaries_.open_file({.kind = os::FileRequest::Kind::kMaps, .pid = pid_});
  const std::string maps = os::read_file(file, kMostMapsBytes).value_or("");
  for (const auto& [start, end, offset, device, inode, path] : os::code_mappings_in(maps))
    add(time, {.start = start, .end = end, .offset = offset, .device = device, .inode = inode},
        path);
}

void AddressSpace::inherit(const AddressSpace& parent, uint64_t fork_time) {
  ranges_ = parent.ranges_;
  coming_.insert(parent.coming_.begin(), parent.coming_.upper_bound(fork_time));
}

// The kernel tells of no unmapping, so a range lasts until another takes its addresses.
void AddressSpace::overlay(const Range& range) {
  const MappedCode& code = range.code;
  for (auto at = ranges_.upper_bound(code.start);
       at != ranges_.end() && at->second.code.start < code.end;) {
    Range before = at->second;
    if (at->first > code.end) {
      at->second.code.offset += code.end - at->second.code.start;
      at->second.code.start = code.end;
    } else {
      at = ranges_.erase(at);
    }
    before.code.end = code.start;
    if (before.code.start < code.start) ranges_[code.start] = std::move(before);
  }
  if (ranges_.size() < kMostRanges) ranges_[code.end] = range;
}

void AddressSpace::advance(uint64_t time) {
  while (!coming_.empty() && coming_.begin()->first <= time)
    overlay(coming_.extract(coming_.begin()).mapped());
}

void AddressSpace::look_for_perf_map(uint64_t now) {
  if (perf_map_ || !generates_code_ || now < next_look_ns_) return;
  look_again_ns_ = std::min(2 * look_again_ns_, 8 * os::kSecond);
  next_look_ns_ = now + look_again_ns_;
  perf_map();
}

void AddressSpace::finish() {
  perf_map();
  generates_code_ = false;  // its pid may pass to another
  coming_.clear();
  ranges_.clear();
  ids_ = decltype(ids_)();
}

const AddressSpace::Range* AddressSpace::range_at(uint64_t address) const {
  const auto found = ranges_.upper_bound(address);
  return found != ranges_.end() && found->second.code.start <= address ? &found->second : nullptr;
}

AddressSpace::Place AddressSpace::locate(uint64_t address, uint64_t time) {
  advance(time);
  const Range* range = range_at(address);
  if (!range) return {kUnknownCode};  // and its address, which may be the kernel's, is not shown
  const Binary* binary = range->binary.get();
  const uint64_t offset = binary ? address - range->code.start + range->code.offset : address;
  auto found = ids_.find({binary, offset});
  if (found == ids_.end()) {
    const bool spins = binary && binary->spins_by_code(offset);
    if (spots_.size() >= kMostSpots) return {profile::kOtherCode, spins};
    found = ids_.emplace(std::pair(binary, offset), spots_.size()).first;
    spots_.push_back({range->binary, offset, spins});
    if (binary) binaries_.study(range->binary);
  }
  return {found->second,
          spots_[found->second].spins || (binary && binary->spins_by_symbol(offset))};
}

std::shared_ptr<const os::Fd> AddressSpace::perf_map() {
  if (perf_map_ || !generates_code_) return perf_map_;
  os::Fd file = binaries_.open_file(
      {.kind = os::FileRequest::Kind::kPerfMap, .pid = pid_, .own_pid = own_pid_, .owner = owner_});
  if (file) perf_map_ = std::make_shared<os::Fd>(std::move(file));
  return perf_map_;
}

}  // namespace opstat::collectors
