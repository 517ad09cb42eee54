// Notices when a program or library is loaded, and shows it to each adapter.
//
// Wrapping dlopen would tell, but dlopen searches by its caller's RUNPATH, so that would break
// programs. Instead: before a library or program runs its constructors, glibc's start-up code in it
// calls __gmon_start__ if anyone defines it. That may be before this library's own turn, so no
// adapter may depend on a constructor.
#include <cerrno>
#include <utility>

#include "adapters/armnn/armnn.h"
#include "adapters/common/choice.h"
#include "adapters/ggml/ggml.h"
#include "adapters/iree/iree.h"
#include "adapters/onnxruntime/c_api.h"
#include "adapters/openmp/openmp.h"
#include "adapters/pytorch/pytorch.h"

namespace opstat::adapters {
namespace {

// Guarded by the dynamic loader's lock, under which all constructors run.
const void* in_pytorch = nullptr;

void on_load(const void* address) {
  // The turn of whatever comes after it means that its own constructors are done.
  if (in_pytorch) {
    if (const auto pytorch = Module::at(std::exchange(in_pytorch, nullptr)))
      start_pytorch(*pytorch);
  }
  const std::optional<Module> module = Module::at(address);
  if (!module) return;
  if (is_wanted("openmp")) hook_openmp(*module);
  if (is_wanted("armnn")) hook_armnn(*module);
  if (is_wanted("ggml")) hook_ggml(*module);
  if (is_wanted("iree")) hook_iree(*module);
  if (module->is_called("libonnxruntime.so") && is_wanted("onnxruntime")) hook_onnxruntime(*module);
  if (module->is_called("libtorch_cpu.so") && is_wanted("pytorch")) in_pytorch = address;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): glibc's name
OPSTAT_EXPORT void __gmon_start__() {
  const int saved = errno;
  on_load(__builtin_return_address(0));
  errno = saved;
}

}  // namespace opstat::adapters
