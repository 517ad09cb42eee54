#include "client/capture/code_copy.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "client/model/local_process.h"
#include "os/clock.h"
#include "os/procfs.h"

namespace opstat::client {
namespace {

constexpr size_t kMostVersions = 4;
constexpr size_t kMostMapsBytes = size_t{64} << 20;
constexpr uint64_t kMostMappingBytes = uint64_t{4} << 30;
constexpr uint64_t kLongestUnreadNs = 2 * os::kSecond;

size_t page_bytes() { return static_cast<size_t>(getpagesize()); }

}  // namespace

CodeCopy::~CodeCopy() {
  for (auto& [address, page] : pages_) give_up(page);
}

void CodeCopy::give_up(Page& page) {
  room_ += page.versions.size() * page_bytes();
  page = {.versions = {}, .due_ns = UINT64_MAX};
}

void CodeCopy::update(uint64_t now) {
  if (!is_readable_) return;
  updated_ns_ = now;
  // Each time anew, since a descriptor does not follow the process through an exec.
  const auto open_file = [&](const char* name) {
    return os::Fd(open(fmt::format("/proc/{}/{}", pid_, name).c_str(), O_RDONLY | O_CLOEXEC));
  };
  const os::Fd maps = open_file("maps");
  const std::string text = os::read_file(maps, kMostMapsBytes).value_or("");
  std::vector<os::CodeMapping> mappings = os::code_mappings_in(text);
  std::erase_if(mappings, [](const os::CodeMapping& each) {
    return !os::is_generated_code(each.inode, each.path) || each.path == "[vsyscall]" ||
           each.path == "[stack]" || each.end - each.start > kMostMappingBytes;
  });
  is_readable_ = maps && has_id(pid_, id_);
  if (!is_readable_ || mappings.empty()) return;
  const os::Fd pagemap = open_file("pagemap");
  const os::Fd memory =
      memory_fd_ < 0 ? open_file("mem") : os::Fd(fcntl(memory_fd_, F_DUPFD_CLOEXEC, 0));
  is_readable_ = pagemap && memory && has_id(pid_, id_);  // the kernel may log each refusal
  if (!is_readable_) return;
  for (const os::CodeMapping& mapping : mappings) copy_mapping(mapping, pagemap, memory);
}

// Reading a page that is not in memory would bring it in, and so change the program's faults.
void CodeCopy::copy_mapping(const os::CodeMapping& mapping, const os::Fd& pagemap,
                            const os::Fd& memory) {
  constexpr uint64_t kPresent = uint64_t{1} << 63;
  std::array<uint64_t, 512> entries{};
  const uint64_t end = mapping.end / page_bytes();
  for (uint64_t first = mapping.start / page_bytes(); first < end; first += entries.size()) {
    const size_t count = std::min<size_t>(entries.size(), end - first);
    const size_t bytes = count * sizeof entries[0];
    if (pread(pagemap.get(), entries.data(), bytes,
              static_cast<off_t>(first * sizeof entries[0])) != static_cast<ssize_t>(bytes))
      return;
    for (size_t index = 0; index < count; ++index) {
      if (entries[index] & kPresent) copy_page((first + index) * page_bytes(), memory);
    }
  }
}

void CodeCopy::copy_page(uint64_t address, const os::Fd& memory) {
  const bool has_room = room_ >= page_bytes();
  const auto found = pages_.find(address);
  if (found == pages_.end() ? !has_room : updated_ns_ < found->second.due_ns) return;
  std::vector<uint8_t> bytes(page_bytes());
  if (pread(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) !=
      static_cast<ssize_t>(bytes.size()))
    return;
  Page& page = pages_[address];
  if (page.versions.empty() || page.versions.back() != bytes) {
    finders_.clear();
    page.changed_ns = updated_ns_;
    const auto is_kept = [](uint8_t before, uint8_t after) { return !before || before == after; };
    if (page.versions.empty() || !std::ranges::equal(page.versions.back(), bytes, is_kept)) {
      if (!has_room || page.versions.size() == kMostVersions) return give_up(page);
      room_ -= page_bytes();
      page.versions.emplace_back();
      most_versions_ = std::max(most_versions_, page.versions.size());
    }
    page.versions.back() = std::move(bytes);
  }
  page.due_ns = updated_ns_ + std::min((updated_ns_ - page.changed_ns) / 2, kLongestUnreadNs);
}

size_t CodeCopy::read(size_t version, uint64_t address, std::span<uint8_t> out) const {
  size_t done = 0;
  while (done < out.size()) {
    const size_t offset = (address + done) % page_bytes();
    const auto found = pages_.find(address + done - offset);
    if (found == pages_.end() || found->second.versions.empty()) break;
    const auto& versions = found->second.versions;
    const size_t bytes = std::min(out.size() - done, page_bytes() - offset);
    std::copy_n(&versions[std::min(version, versions.size() - 1)][offset], bytes, &out[done]);
    done += bytes;
  }
  return done;
}

// A place in a report has no time, so every version of its code must give the same answer.
std::optional<collectors::Multiplications> CodeCopy::around(uint64_t address) {
  while (finders_.size() < most_versions_) {
    finders_.emplace_back([this, version = finders_.size()](uint64_t at, std::span<uint8_t> out) {
      return read(version, at, out);
    });
  }
  std::optional<collectors::Multiplications> agreed;
  for (collectors::KernelFinder& finder : finders_) {
    const auto found = finder.around(address);
    if (found && agreed && found != agreed) return std::nullopt;
    if (found) agreed = found;
  }
  return agreed;
}

}  // namespace opstat::client
