// Makes the thread that runs a task of oneTBB help the call in which the task was spawned.
//
// TBB's algorithms are templates, which hand each piece of a loop to the library's spawn(), or
// to one of its like. The
// library gets a task of ours in its place, which runs the piece between the markers of help.
#include <opstat/adapter.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "adapters/loader/hook.h"
#include "adapters/pools/known.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace {

// tbb::detail::d1::task. To run or cancel one also destroys it, and may return the next to run.
struct Task;
using Step = Task* (*)(Task*, void* execution);
struct TaskFunctions {
  void* destructors[2];
  Step execute;
  Step cancel;
};
struct alignas(64) Task {
  const TaskFunctions* functions;
  uint64_t librarys_own[7];
};

struct MarkedTask : Task {
  Task* inner;
  opstat_call call;
  bool is_helping;
};

std::atomic<bool> is_hooked = false;
// The library spawns a pipeline's tasks itself, so its workers are better left without markers.
std::atomic<bool> has_pipelines = false;
std::atomic<bool> has_marked = false;
thread_local bool is_idle = false;

Task* with_markers(Task* task, opstat_call call);

// A task that throws is then cancelled, on the same thread.
template <Step TaskFunctions::*kStep>
Task* run(Task* task, void* execution) {
  auto& marked = static_cast<MarkedTask&>(*task);
  const opstat_call call = marked.call;
  if (std::exchange(is_idle, false) && !call) opstat_idle_end();
  if (!std::exchange(marked.is_helping, true)) opstat_help_begin(call);
  Task* next = marked.inner;
  next = (next->functions->*kStep)(next, execution);
  std::free(task);
  opstat_help_end(call);
  is_idle = call && !opstat_in_call();
  if (is_idle) opstat_idle_begin();
  return next ? with_markers(next, call) : nullptr;
}

Task* with_markers(Task* task, opstat_call call) {
  static constexpr TaskFunctions kFunctions{
      {}, run<&TaskFunctions::execute>, run<&TaskFunctions::cancel>};
  if (has_pipelines.load(std::memory_order_relaxed)) call = 0;
  // Once workers have been idle, a task of no call must end that.
  if (!has_marked.load(std::memory_order_relaxed)) {
    if (!call) return task;
    has_marked = true;
  }
  void* memory = std::aligned_alloc(alignof(MarkedTask), sizeof(MarkedTask));
  return memory ? new (memory) MarkedTask{{&kFunctions, {}}, task, call, false} : task;
}

template <typename... Rest>
void on_spawn(void (*original)(Task*, Rest...), Task* task, Rest... rest) {
  original(with_markers(task, opstat_current()), rest...);
}

}  // namespace

bool marks_tbb_workers() { return is_hooked && !has_pipelines; }

void hook_tbb(const Module& module) {
  constexpr std::string_view kLibrary = "_ZN3tbb6detail2r1";
  const auto name_of = [&](const Import& import) {
    std::string_view name = import.name;
    if (import.symbol->st_shndx != SHN_UNDEF || !name.starts_with(kLibrary))
      return std::string_view();
    name.remove_prefix(kLibrary.size());
    return name;
  };
  // Such a module would take our task for its own.
  bool looks_at_running_task = false;
  module.for_each_import([&](const Import& import) {
    if (name_of(import).starts_with("16current_task_ptr")) looks_at_running_task = true;
    if (name_of(import).starts_with("17parallel_pipeline")) has_pipelines = true;
  });
  if (looks_at_running_task) return;
  module.for_each_import([&](const Import& import) {
    const std::string_view name = name_of(import);
    bool hooked = false;
    if (name == "5spawnERNS0_2d14taskERNS2_18task_group_contextE" ||
        name == "7enqueueERNS0_2d14taskEPNS2_15task_arena_baseE") {
      hooked = Hook<on_spawn<void*>>::install(module, import);
    } else if (name == "5spawnERNS0_2d14taskERNS2_18task_group_contextEt") {
      hooked = Hook<on_spawn<void*, uint16_t>>::install(module, import);
    } else if (name == "7enqueueERNS0_2d14taskERNS2_18task_group_contextEPNS2_15task_arena_baseE") {
      hooked = Hook<on_spawn<void*, void*>>::install(module, import);
    } else if (name == "6submitERNS0_2d14taskERNS2_18task_group_contextEPNS1_5arenaEm") {
      hooked = Hook<on_spawn<void*, void*, uintptr_t>>::install(module, import);
    }
    if (hooked) is_hooked = true;
  });
}

}  // namespace opstat::adapters
