#include "adapters/loader/module.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "adapters/common/text.h"
#include "adapters/loader/changes.h"

namespace opstat::adapters {
namespace {

#ifdef __x86_64__
constexpr uint32_t kCallSlot = R_X86_64_JUMP_SLOT;
constexpr uint32_t kAddressSlot = R_X86_64_GLOB_DAT;
#else
constexpr uint32_t kCallSlot = R_AARCH64_JUMP_SLOT;
constexpr uint32_t kAddressSlot = R_AARCH64_GLOB_DAT;
#endif

bool is_in(uintptr_t base, std::span<const ElfW(Phdr)> segments, const void* address) {
  return std::any_of(segments.begin(), segments.end(), [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD &&
           reinterpret_cast<uintptr_t>(address) - base - segment.p_vaddr < segment.p_memsz;
  });
}

// It leaves no error for the program's own dlerror to find.
void* look_up(void* scope, const char* name) {
  void* found = dlsym(scope, name);
  if (!found) dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
  return found;
}

}  // namespace

std::optional<Module> Module::at(const void* address) {
  std::pair<const void*, std::optional<Module>> search{address, std::nullopt};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        auto& [wanted, found] = *static_cast<decltype(search)*>(data);
        if (is_in(info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}, wanted))
          found = Module(*info);
        return static_cast<int>(found.has_value());
      },
      &search);
  return search.second;
}

Module::Module(const dl_phdr_info& info)
    : path_(info.dlpi_name), base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {
  std::array<uintptr_t, DT_JMPREL + 1> values{};
  size_t relative = 0;  // these come first, and name no symbol
  for (const ElfW(Phdr) & segment : segments_) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (auto* entry = reinterpret_cast<const ElfW(Dyn)*>(base_ + segment.p_vaddr); entry->d_tag;
         ++entry) {
      const auto tag = static_cast<size_t>(entry->d_tag);
      if (tag < values.size()) values[tag] = entry->d_un.d_val;
      if (tag == DT_RELACOUNT) relative = entry->d_un.d_val;
    }
  }
  // The loader has added the base to these, unless they are read-only.
  const auto address = [&](size_t tag) {
    return values[tag] < base_ ? base_ + values[tag] : values[tag];
  };
  const auto table = [&](size_t tag, size_t size_tag) {
    return std::span(reinterpret_cast<const ElfW(Rela)*>(address(tag)),
                     values[size_tag] / sizeof(ElfW(Rela)));
  };
  symbols_ = reinterpret_cast<const ElfW(Sym)*>(address(DT_SYMTAB));
  names_ = reinterpret_cast<const char*>(address(DT_STRTAB));
  calls_ = table(DT_JMPREL, DT_PLTRELSZ);
  addresses_ = table(DT_RELA, DT_RELASZ);
  addresses_ = addresses_.subspan(std::min(relative, addresses_.size()));
}

bool Module::is_called(std::string_view start_of_name) const {
  return file_name(path_).starts_with(start_of_name);
}

bool Module::has_text(std::string_view text) const {
  return std::any_of(segments_.begin(), segments_.end(), [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_R) != 0 &&
           memmem(reinterpret_cast<const void*>(base_ + segment.p_vaddr), segment.p_filesz,
                  text.data(), text.size()) != nullptr;
  });
}

bool Module::holds(const void* address) const { return is_in(base_, segments_, address); }

void* Module::symbol(const char* name) const {
  void* handle = dlopen(*path_ ? path_ : nullptr, RTLD_LAZY | RTLD_NOLOAD);
  if (!handle) return nullptr;
  void* found = look_up(handle, name);
  dlclose(handle);
  return found;
}

void Module::keep_loaded() const {
  if (*path_) dlopen(path_, RTLD_LAZY | RTLD_NOLOAD);
}

std::optional<Import> Module::import_of(const ElfW(Rela) & relocation) const {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  if (type != kCallSlot && type != kAddressSlot) return std::nullopt;
  const ElfW(Sym)* symbol = symbols_ + ELF64_R_SYM(relocation.r_info);
  return Import{names_ + symbol->st_name, reinterpret_cast<void**>(base_ + relocation.r_offset),
                symbol};
}

// A class's type information is its own table of functions and then its name. Just before the
// class's table of functions stand a 0 and the address of that information.
std::span<void*> Module::virtual_functions(std::string_view start_of_name) const {
  auto* const kind = static_cast<void**>(symbol("_ZTVN10__cxxabiv120__si_class_type_infoE"));
  const auto relocated = std::ranges::find(segments_, uint32_t{PT_GNU_RELRO}, &ElfW(Phdr)::p_type);
  if (!kind || relocated == segments_.end()) return {};
  auto* const first = reinterpret_cast<void**>(base_ + relocated->p_vaddr);
  void** const last = first + relocated->p_memsz / sizeof(void*);
  for (void** type = first; type + 1 < last; ++type) {
    if (type[0] != kind + 2 || !holds(type[1]) ||
        !std::string_view(static_cast<const char*>(type[1])).starts_with(start_of_name))
      continue;
    const std::array<void*, 2> header{nullptr, type};
    void** table = std::search(first, last, header.begin(), header.end());
    if (table != last) return {table + 2, std::find(table + 2, last, nullptr)};
  }
  return {};
}

void* Module::target_of(const Import& import) const {
  const bool own = import.symbol->st_shndx != SHN_UNDEF;
  void* target = *import.slot;
  // A lazy slot leads back into the module, to the code that asks the loader.
  if (!holds(target) ||
      (own && reinterpret_cast<uintptr_t>(target) == base_ + import.symbol->st_value))
    return target;
  target = look_up(RTLD_DEFAULT, import.name.data());
  // A program that takes a function's address gives the name to its own stub.
  if (!own && holds(target)) return look_up(RTLD_NEXT, import.name.data());
  return target ? target : symbol(import.name.data());
}

bool Module::store(void** slot, void* value) const {
  void* const before = *slot;
  if (!store_for_good(slot, value)) return false;
  if (before != value) remember_change(*this, slot, before);
  return true;
}

bool Module::store_for_good(void** slot, void* value) const {
  if (!value || *slot == value) return value != nullptr;
  const auto page_bytes = static_cast<uintptr_t>(getpagesize());
  const uintptr_t page = reinterpret_cast<uintptr_t>(slot) / page_bytes;
  // The loader rounds both ends down.
  const bool read_only =
      std::any_of(segments_.begin(), segments_.end(), [&](const ElfW(Phdr) & segment) {
        const uintptr_t start = base_ + segment.p_vaddr;
        return segment.p_type == PT_GNU_RELRO && page >= start / page_bytes &&
               page < (start + segment.p_memsz) / page_bytes;
      });
  void* start = reinterpret_cast<void*>(page * page_bytes);
  if (read_only && mprotect(start, page_bytes, PROT_READ | PROT_WRITE) != 0) return false;
  __atomic_store_n(slot, value, __ATOMIC_RELEASE);  // other threads may be calling through it
  if (read_only) mprotect(start, page_bytes, PROT_READ);
  return true;
}

}  // namespace opstat::adapters
