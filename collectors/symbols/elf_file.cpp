#include "collectors/symbols/elf_file.h"

#include <cxxabi.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>

#include <cstring>
#include <span>

#include "os/text.h"

namespace opstat::collectors {
namespace {

// Sections are read into memory whole. A mapping would be cheaper, but the file is a user's, who
// could cut it short under us.
constexpr uint64_t kMostSymbolBytes = uint64_t{512} << 20;
constexpr uint64_t kMostDebugBytes = uint64_t{1} << 30;
constexpr size_t kLongestName = 1024;

Elf* begin(const os::Fd& file) {
  [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);
  return elf_begin(file.get(), ELF_C_READ, nullptr);
}

std::string demangled(const char* name) {
  int status = 0;
  const std::unique_ptr<char, decltype(&free)> plain(
      std::string_view(name).starts_with("_Z")
          ? abi::__cxa_demangle(name, nullptr, nullptr, &status)
          : nullptr,
      free);
  return os::valid_utf8(std::string_view(plain ? plain.get() : name).substr(0, kLongestName));
}

uint64_t unpacked_bytes(Elf_Scn* section) {
  GElf_Shdr header{};
  GElf_Chdr packed{};
  if (!gelf_getshdr(section, &header)) return 0;
  return header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &packed) ? packed.ch_size
                                                                            : header.sh_size;
}

bool debug_information_fits(Elf* elf) {
  uint64_t left = kMostDebugBytes;
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section));) {
    GElf_Shdr header{};
    const char* name =
        gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : nullptr;
    if (!name || !std::strstr(name, "debug_")) continue;
    if (header.sh_size > left || unpacked_bytes(section) > left) return false;
    left -= unpacked_bytes(section);
  }
  return true;
}

void add_line(Dwarf_Die& unit, CodeName& name) {
  Dwarf_Line* line = dwarf_getsrc_die(&unit, name.address);
  const char* file = line ? dwarf_linesrc(line, nullptr, nullptr) : nullptr;
  int number = 0;
  if (!file || dwarf_lineno(line, &number) != 0 || number <= 0) return;
  name.source_file = os::valid_utf8(std::string_view(file).substr(0, PATH_MAX));
  name.line = static_cast<uint32_t>(number);
}

}  // namespace

ElfFile::ElfFile(const os::Fd& file) : elf_(begin(file), elf_end) {
  GElf_Phdr segment{};
  for (int index = 0; index < 1024 && gelf_getphdr(elf_.get(), index, &segment); ++index) {
    if (segment.p_type == PT_LOAD)
      segments_.push_back({segment.p_offset, segment.p_vaddr, segment.p_filesz});
  }
}

bool ElfFile::is_native() const {
#ifdef __x86_64__
  constexpr GElf_Half kMachine = EM_X86_64;
#else
  constexpr GElf_Half kMachine = EM_AARCH64;
#endif
  GElf_Ehdr header{};
  return gelf_getehdr(elf_.get(), &header) && header.e_machine == kMachine;
}

std::optional<uint64_t> ElfFile::address_at(uint64_t offset) const {
  for (const Segment& segment : segments_) {
    if (offset - segment.offset < segment.bytes) return offset - segment.offset + segment.address;
  }
  return std::nullopt;
}

std::optional<uint64_t> ElfFile::offset_of(uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (address - segment.address < segment.bytes)
      return address - segment.address + segment.offset;
  }
  return std::nullopt;
}

void ElfFile::for_each_function(const Visitor& visit) const {
  uint64_t left = kMostSymbolBytes;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section));) {
    GElf_Shdr header{};
    if (!gelf_getshdr(section, &header) ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
      continue;
    for (const uint64_t bytes :
         {header.sh_size, unpacked_bytes(elf_getscn(elf_.get(), header.sh_link))}) {
      if (bytes > left) return;
      left -= bytes;
    }
    Elf_Data* table = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(table, index, &symbol); ++index) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      if (const char* name = elf_strptr(elf_.get(), header.sh_link, symbol.st_name))
        visit(symbol.st_value, symbol.st_value + symbol.st_size, name);
    }
  }
}

// Only within a symbol's size: in a stripped file the nearest one before is most often another
// function.
void ElfFile::add_symbols(const Names& names) const {
  for_each_function([&](uint64_t start, uint64_t end, const char* mangled) {
    std::string plain;
    for (auto at = names.lower_bound(start);
         at != names.end() && at->first < end && at->second->symbol.empty(); ++at) {
      if (plain.empty()) plain = demangled(mangled);
      at->second->symbol = plain;
    }
  });
}

// By the units' own ranges, since clang writes no index of them.
void ElfFile::add_lines(const Names& names) const {
  if (!elf_ || !debug_information_fits(elf_.get())) return;
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(
      dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), dwarf_end);
  Dwarf_Die unit{};
  for (Dwarf_CU* next = nullptr;
       dwarf_get_units(dwarf.get(), next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t range = 0; (range = dwarf_ranges(&unit, range, &base, &start, &end)) > 0;) {
      // The linker leaves the functions that it has dropped at 0.
      for (auto at = names.lower_bound(start); start > 0 && at != names.end() && at->first < end;
           ++at) {
        if (at->second->line == 0) add_line(unit, *at->second);
      }
    }
  }
}

os::Fd ElfFile::open_debug_file() const {
  const void* bytes = nullptr;
  const ssize_t count = elf_ ? dwelf_elf_gnu_build_id(elf_.get(), &bytes) : 0;
  if (count < 2) return {};
  const std::span id(static_cast<const uint8_t*>(bytes), static_cast<size_t>(count));
  const std::string path = fmt::format("/usr/lib/debug/.build-id/{:02x}/{:02x}.debug", id[0],
                                       fmt::join(id.subspan(1), ""));
  return os::Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace opstat::collectors
