// Reads an ELF file's symbols and lines, with libelf and libdw. It keeps nothing once it is gone.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectors/instructions/multiplications.h"
#include "os/fd.h"

struct Elf;

namespace opstat::collectors {

// What is known of one instruction.
struct CodeName {
  uint64_t address = 0;  // as objdump has it
  std::string symbol;
  std::string source_file;
  uint32_t line = 0;
  std::optional<Multiplications> multiplications{};  // none if it could not be decoded
};

class ElfFile {
 public:
  using Names = std::map<uint64_t, CodeName*>;  // by address
  using Visitor = std::function<void(uint64_t start, uint64_t end, const char* mangled_name)>;

  // The descriptor must outlive it. A file that cannot be parsed has nothing in it.
  explicit ElfFile(const os::Fd& file);

  // Its code is for the architecture that opstat was built for.
  bool is_native() const;
  std::optional<uint64_t> address_at(uint64_t offset) const;
  std::optional<uint64_t> offset_of(uint64_t address) const;
  void for_each_function(const Visitor& visit) const;

  // Each fills in what it knows, and leaves the rest.
  void add_symbols(const Names& names) const;
  void add_lines(const Names& names) const;

  // The file that its distribution keeps its debug information in, if that is installed.
  os::Fd open_debug_file() const;

 private:
  struct Segment {
    uint64_t offset;
    uint64_t address;
    uint64_t bytes;
  };

  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  std::vector<Segment> segments_;
};

}  // namespace opstat::collectors
