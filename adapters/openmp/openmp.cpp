// Makes the threads of each parallel region help the call that starts it.
//
// GCC's code calls GOMP_ functions, and that of Clang and Intel's compilers __kmpc_ ones.
#include <alloca.h>
#include <opstat/adapter.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>

#include "adapters/loader/hook.h"
#include "adapters/pools/known.h"
#include "adapters/pools/region.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace {

// An integer or a pointer. Passing a function more of them than it takes does no harm.
using Word = uintptr_t;

using Outlined = void (*)(void*);

void on_parallel(void (*original)(Outlined, void*, Word, Word, Word, Word, Word, Word),
                 Outlined body, void* data, Word a, Word b, Word c, Word d, Word e, Word f) {
  struct Wrapped {
    Region region;
    Outlined body;
    void* data;
  } wrapped{{}, body, data};
  const auto run = [](void* pointer) {
    const Wrapped& each = *static_cast<Wrapped*>(pointer);
    each.region.take_part([&] { each.body(each.data); });
  };
  original(run, &wrapped, a, b, c, d, e, f);
}

// __kmpc_fork_call passes the body any number of words, which only its runtime can pass on.
using ForkCall = void (*)(void* location, int count, void* body, ...);
using Invoke = int (*)(void* body, int global_id, int team_id, int count, void** words,
                       void** frame);
Originals fork_calls;
std::array<Invoke, Originals::kMost> invokers;

__attribute__((noinline)) void on_fork_call(size_t runtime, void* location, int count, void* body,
                                            va_list more) {
  struct Wrapped {
    Region region;
    Invoke invoke;
    void* body;
    int count;
    void** words;
  } wrapped{{}, invokers[runtime], body, count, nullptr};
  wrapped.words = static_cast<void**>(alloca(sizeof(void*) * static_cast<size_t>(count + 1)));
  for (int index = 0; index < count; ++index) wrapped.words[index] = va_arg(more, void*);
  const auto run = +[](const int* global_id, const int* team_id, const Wrapped* each) {
    void* frame = nullptr;
    each->region.take_part(
        [&] { each->invoke(each->body, *global_id, *team_id, each->count, each->words, &frame); });
  };
  reinterpret_cast<ForkCall>(fork_calls.functions[runtime])(location, 1,
                                                            reinterpret_cast<void*>(run), &wrapped);
}

template <size_t kRuntime>
void fork_call_stub(void* location, int count, void* body, ...) {
  va_list more;
  va_start(more, body);
  on_fork_call(kRuntime, location, count, body, more);
  va_end(more);
}

void hook_fork_call(const Module& module, const Import& import) {
  constexpr std::array<ForkCall, 4> kStubs{fork_call_stub<0>, fork_call_stub<1>, fork_call_stub<2>,
                                           fork_call_stub<3>};
  void* original = module.target_of(import);
  const std::optional<Module> runtime = Module::at(original);
  Invoke invoke = nullptr;
  if (!runtime || !runtime->find("__kmp_invoke_microtask", invoke)) return;
  const size_t index = fork_calls.remember(original).value_or(kStubs.size());
  if (index >= kStubs.size()) return;
  invokers[index] = invoke;
  module.bind(import);
  module.store(import.slot, reinterpret_cast<void*>(kStubs[index]));
}

void on_barrier(void (*original)(Word, Word), Word a, Word b) {
  opstat_wait_begin();
  original(a, b);
  opstat_wait_end();
}

template <typename... Words>
Word on_task(Word (*original)(Words...), Words... words) {
  static std::atomic<bool> noted = false;
  if (!noted.load(std::memory_order_relaxed) && !noted.exchange(true)) {
    opstat_note(
        "OpenMP tasks that run while a thread is at a barrier count as waiting; --adapter none "
        "counts them as work.");
  }
  return original(words...);
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// The older forms, which end in _start, leave the caller to run its own part.
bool starts_region(std::string_view name) {
  return is_one_of(name, {"GOMP_parallel", "GOMP_parallel_sections"}) ||
         (name.starts_with("GOMP_parallel_loop_") && !name.ends_with("_start"));
}

}  // namespace

bool starts_openmp_regions(const Module& module) {
  bool uses_openmp = false;
  module.for_each_import([&](const Import& import) {
    uses_openmp =
        uses_openmp || (import.symbol->st_shndx == SHN_UNDEF &&
                        (starts_region(import.name) || import.name == "__kmpc_fork_call"));
  });
  return uses_openmp;
}

void hook_openmp(const Module& module) {
  if (!starts_openmp_regions(module)) return;
  module.for_each_import([&](const Import& import) {
    const std::string_view name = import.name;
    if (starts_region(name)) {
      Hook<on_parallel>::install(module, import);
    } else if (name == "__kmpc_fork_call") {
      hook_fork_call(module, import);
    } else if (is_one_of(name, {"GOMP_barrier", "GOMP_loop_end", "GOMP_sections_end",
                                "__kmpc_barrier"})) {
      Hook<on_barrier>::install(module, import);
    } else if (is_one_of(name,
                         {"GOMP_task", "GOMP_taskloop", "__kmpc_omp_task", "__kmpc_taskloop"})) {
      Hook<on_task<Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word>>::install(
          module, import);
    } else if (name.starts_with("GOMP_") || name.starts_with("omp_") ||
               name.starts_with("__kmpc_")) {
      module.bind(import);  // or a runtime that is loaded later could get it, and the two would mix
    }
  });
}

}  // namespace opstat::adapters
