#include "adapters/loader/hidden_symbol.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>

namespace opstat::adapters {
namespace {

// Empty if it is not all in the file.
template <typename Item>
std::span<const Item> items_at(std::string_view file, size_t offset, size_t bytes) {
  if (offset > file.size() || bytes > file.size() - offset) return {};
  return {reinterpret_cast<const Item*>(file.data() + offset), bytes / sizeof(Item)};
}

uintptr_t value_of(std::string_view file, std::string_view name) {
  const auto header = items_at<ElfW(Ehdr)>(file, 0, sizeof(ElfW(Ehdr)));
  if (header.empty()) return 0;
  const auto sections =
      items_at<ElfW(Shdr)>(file, header[0].e_shoff, header[0].e_shnum * sizeof(ElfW(Shdr)));
  for (const ElfW(Shdr) & table : sections) {
    if (table.sh_type != SHT_SYMTAB || table.sh_link >= sections.size()) continue;
    const ElfW(Shdr)& strings = sections[table.sh_link];
    const auto names = items_at<char>(file, strings.sh_offset, strings.sh_size);
    for (const ElfW(Sym) & symbol : items_at<ElfW(Sym)>(file, table.sh_offset, table.sh_size)) {
      if (symbol.st_name + name.size() < names.size() && !names[symbol.st_name + name.size()] &&
          std::string_view(&names[symbol.st_name], name.size()) == name)
        return symbol.st_value;
    }
  }
  return 0;
}

}  // namespace

void* hidden_symbol(const void* address, std::string_view name) {
  Dl_info library{};
  const int fd = dladdr(address, &library) ? open(library.dli_fname, O_RDONLY | O_CLOEXEC) : -1;
  if (fd < 0) return nullptr;
  const auto bytes = static_cast<size_t>(lseek(fd, 0, SEEK_END));
  void* file = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fd, 0);
  close(fd);
  if (file == MAP_FAILED) return nullptr;
  const uintptr_t value = value_of({static_cast<const char*>(file), bytes}, name);
  munmap(file, bytes);
  return value ? static_cast<char*>(library.dli_fbase) + value : nullptr;
}

}  // namespace opstat::adapters
