// Notices when a runtime is loaded, and starts its adapter.
//
// Wrapping dlopen would tell, but dlopen searches by its caller's RUNPATH, so that would break
// programs. Instead: before a library or program runs its constructors, glibc's start-up code in it
// calls __gmon_start__ if anyone defines it.
#include <dlfcn.h>

#include <cerrno>
#include <cstring>

#include "adapters/pytorch/pytorch.h"

namespace {

// Guarded by the dynamic loader's lock, under which all constructors run.
const char* pytorch_being_loaded = nullptr;

bool has_name(const char* path, const char* name) {
  const char* slash = std::strrchr(path, '/');
  return std::strncmp(slash ? slash + 1 : path, name, std::strlen(name)) == 0;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): glibc's name
extern "C" __attribute__((visibility("default"))) void __gmon_start__() {
  const int saved = errno;
  // The turn of whatever comes after it means that its own constructors are done.
  if (const char* path = pytorch_being_loaded) {
    pytorch_being_loaded = nullptr;
    opstat::adapters::start_pytorch(path);
  }
  Dl_info caller{};
  if (dladdr(__builtin_return_address(0), &caller) != 0 && caller.dli_fname &&
      has_name(caller.dli_fname, "libtorch_cpu.so")) {
    pytorch_being_loaded = caller.dli_fname;
  }
  errno = saved;
}
