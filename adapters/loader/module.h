// A program or library in this process, and the slots through which it calls other functions.
#pragma once

#include <link.h>

#include <optional>
#include <span>
#include <string_view>

namespace opstat::adapters {

struct Import {
  std::string_view name;  // it ends in a NUL
  void** slot;
  const ElfW(Sym) * symbol;
};

class Module {
 public:
  static std::optional<Module> at(const void* address);

  const char* path() const { return path_; }
  bool is_called(std::string_view start_of_name) const;
  bool holds(const void* address) const;

  // Anywhere in what was loaded of it.
  bool has_text(std::string_view text) const;

  // In it or in what it depends on.
  void* symbol(const char* name) const;
  template <typename Pointer>
  bool find(const char* name, Pointer& pointer) const {
    pointer = reinterpret_cast<Pointer>(symbol(name));
    return pointer != nullptr;
  }
  void keep_loaded() const;

  // Its own exported functions are among them, unless it was linked to call those directly.
  template <typename Visit>
  void for_each_import(Visit&& visit) const {
    for (const std::span<const ElfW(Rela)> table : {calls_, addresses_}) {
      for (const ElfW(Rela) & relocation : table) {
        if (const auto import = import_of(relocation)) visit(*import);
      }
    }
  }

  // The virtual functions of a class with one base, whose mangled name starts so. Its symbols may
  // be hidden, but it must have type information.
  std::span<void*> virtual_functions(std::string_view start_of_name) const;

  // The function that a slot leads to, or with lazy binding will.
  void* target_of(const Import& import) const;
  // Binds a lazy slot now.
  void bind(const Import& import) const { store_for_good(import.slot, target_of(import)); }
  // Into its memory, also where that is read-only after relocation. It stores no null.
  bool store(void** slot, void* value) const;
  // The same, but it is not among the changes that can be taken out.
  bool store_for_good(void** slot, void* value) const;

 private:
  explicit Module(const dl_phdr_info& info);

  std::optional<Import> import_of(const ElfW(Rela) & relocation) const;

  const char* path_;
  uintptr_t base_;
  std::span<const ElfW(Phdr)> segments_;
  const ElfW(Sym) * symbols_ = nullptr;
  const char* names_ = nullptr;
  std::span<const ElfW(Rela)> calls_;
  std::span<const ElfW(Rela)> addresses_;
};

}  // namespace opstat::adapters
