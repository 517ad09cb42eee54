// Notices when a program or library is loaded, and shows it to each adapter.
//
// Wrapping dlopen would tell, but dlopen searches by its caller's RUNPATH, so that would break
// programs. Instead: before a library or program runs its constructors, glibc's start-up code in it
// calls __gmon_start__ if anyone defines it. That may be before this library's own turn, so no
// adapter may depend on a constructor.
#include "adapters/loader/preload.h"

#include <cerrno>
#include <utility>

#include "adapters/common/choice.h"
#include "adapters/loader/changes.h"
#include "adapters/loader/late.h"
#include "adapters/python/missing_part.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace {

// For each adapter, an address in the library whose constructors it is waiting for. Guarded by the
// dynamic loader's lock, under which all constructors run, or by that of late.cpp.
std::array<const void*, kAdapters.size()> awaited{};

// The turn of whatever comes after a library means that its own constructors are done.
void hook_awaited_libraries() {
  for (size_t index = 0; index < kAdapters.size(); ++index) {
    if (!awaited[index]) continue;
    if (const auto library = Module::at(std::exchange(awaited[index], nullptr)))
      kAdapters[index].hook(*library);
  }
}

void show_to_adapters(const Module& module, const void* to_await) {
  if (has_changed(module)) return;
  for (size_t index = 0; index < kAdapters.size(); ++index) {
    const Adapter& adapter = kAdapters[index];
    if (!adapter.hook || !module.is_called(adapter.library) || !is_wanted(adapter.name) ||
        (is_loaded_late() && !adapter.works_late))
      continue;
    if (adapter.after_constructors && to_await) {
      awaited[index] = to_await;
    } else {
      adapter.hook(module);
    }
  }
}

}  // namespace

void hook_loading(const void* address) {
  hook_awaited_libraries();
  const std::optional<Module> module = Module::at(address);
  if (!module) return;
  check_python_part(*module);
  show_to_adapters(*module, address);
}

void hook_constructed(const Module& module) {
  for (size_t index = 0; index < kAdapters.size(); ++index) {
    if (module.holds(awaited[index])) {
      awaited[index] = nullptr;
      if (has_changed(module)) kAdapters[index].hook(module);
    }
  }
  show_to_adapters(module, nullptr);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): glibc's name
OPSTAT_EXPORT void __gmon_start__() {
  const int saved = errno;
  (is_loaded_late() ? on_late_load : hook_loading)(__builtin_return_address(0));
  errno = saved;
}

}  // namespace opstat::adapters
