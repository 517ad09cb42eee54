// A preloaded library does all its hooking under the dynamic loader's lock. Here a lock of our own
// guards the hooks too. Its holder may wait for the loader's, so a thread that is loading a library
// never waits for ours: it leaves its library to the holder.
#include "adapters/loader/late.h"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <atomic>

#include "adapters/common/buffer.h"
#include "adapters/loader/changes.h"
#include "adapters/loader/preload.h"

namespace opstat::adapters {
namespace {

pthread_mutex_t hooking = PTHREAD_MUTEX_INITIALIZER;
std::atomic<bool> has_new_library = false;

struct Listed {
  char* path;
  const void* address;
};
Buffer<Listed> listed;

int list_module(dl_phdr_info* info, size_t /*size*/, void* /*data*/) {
  const std::span segments(info->dlpi_phdr, info->dlpi_phnum);
  const auto first = std::ranges::find(segments, uint32_t{PT_LOAD}, &ElfW(Phdr)::p_type);
  if (first == segments.end()) return 0;
  const Listed entry{strdup(info->dlpi_name),
                     reinterpret_cast<const void*>(info->dlpi_addr + first->p_vaddr)};
  if (entry.path && !listed.append(std::array{entry})) std::free(entry.path);
  return 0;
}

void hook_all_loaded() {
  listed.clear();
  dl_iterate_phdr(list_module, nullptr);
  for (const auto& [path, address] : listed) {
    // This waits until another thread has finished loading it, and keeps it from being unloaded.
    if (void* handle = dlopen(*path ? path : nullptr, RTLD_LAZY | RTLD_NOLOAD)) {
      const std::optional<Module> module = Module::at(address);
      if (module && std::strcmp(module->path(), path) == 0) hook_constructed(*module);
      dlclose(handle);
    }
    std::free(path);
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
}

}  // namespace

void on_late_load(const void* address) {
  has_new_library = true;
  if (pthread_mutex_trylock(&hooking) != 0) return;
  if (!changes_are_out()) hook_loading(address);
  pthread_mutex_unlock(&hooking);
}

void opstat_hook_late(int in) {
  do {
    pthread_mutex_lock(&hooking);
    has_new_library = false;
    set_presence(in ? Presence::kIn : Presence::kOut);
    if (in) hook_all_loaded();
    pthread_mutex_unlock(&hooking);
  } while (in && has_new_library);
}

void opstat_unhook_child() {
  pthread_mutex_init(&hooking, nullptr);
  set_presence(Presence::kOutAfterFork);
}

}  // namespace opstat::adapters
