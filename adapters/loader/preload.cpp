// Notices when a program or library is loaded, and shows it to each adapter.
//
// Wrapping dlopen would tell, but dlopen searches by its caller's RUNPATH, so that would break
// programs. Instead: before a library or program runs its constructors, glibc's start-up code in it
// calls __gmon_start__ if anyone defines it. That may be before this library's own turn, so no
// adapter may depend on a constructor.
#include <cerrno>
#include <utility>

#include "adapters/common/choice.h"
#include "adapters/loader/module.h"
#include "adapters/python/missing_part.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace {

// For each adapter, an address in the library whose constructors it is waiting for. Guarded by the
// dynamic loader's lock, under which all constructors run.
std::array<const void*, kAdapters.size()> awaited{};

// The turn of whatever comes after a library means that its own constructors are done.
void hook_awaited_libraries() {
  for (size_t index = 0; index < kAdapters.size(); ++index) {
    if (!awaited[index]) continue;
    if (const auto library = Module::at(std::exchange(awaited[index], nullptr)))
      kAdapters[index].hook(*library);
  }
}

void on_load(const void* address) {
  hook_awaited_libraries();
  const std::optional<Module> module = Module::at(address);
  if (!module) return;
  check_python_part(*module);
  for (size_t index = 0; index < kAdapters.size(); ++index) {
    const Adapter& adapter = kAdapters[index];
    if (!adapter.hook || !module->is_called(adapter.library) || !is_wanted(adapter.name)) continue;
    if (adapter.after_constructors) {
      awaited[index] = address;
    } else {
      adapter.hook(*module);
    }
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): glibc's name
OPSTAT_EXPORT void __gmon_start__() {
  const int saved = errno;
  on_load(__builtin_return_address(0));
  errno = saved;
}

}  // namespace opstat::adapters
