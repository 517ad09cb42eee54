// XNNPACK has no callback for operators. But while it profiles, it reads the clock before its first
// operator and after each step, and a hook on those readings marks the operators as they run.
//
// An operator may have several steps, as a concatenation has one for each input. So the first run
// of a graph only records the readings. XNNPACK's own timings then tell which steps are whose, and
// the operators of that run are reported as spans.
#include "adapters/executorch/xnnpack.h"

#include <opstat/adapter.h>

#include <ctime>

#include "adapters/common/buffer.h"
#include "adapters/common/clock.h"
#include "adapters/common/memo.h"
#include "adapters/common/text.h"
#include "adapters/loader/hook.h"

namespace opstat::adapters::executorch {
namespace {

constexpr uint32_t kProfilingFlag = 8;  // XNN_FLAG_BASIC_PROFILING
enum Question { kNames = 1, kMicroseconds = 2 };
using Ask = int (*)(void* runtime, Question question, size_t room, void* answer, size_t* bytes);

// For an xnn_runtime, which only one thread at a time may use.
struct Graph {
  std::atomic<const void*> runtime;
  bool has_run;
  Buffer<opstat_op> steps;  // empty if they are not known
};
std::array<Graph, 8192> graphs;

struct Thread {
  Graph* graph = nullptr;  // that is running
  size_t readings = 0;
  opstat_op open = 0;
  Buffer<uint64_t>* times = nullptr;  // of the readings, in a graph's first run
};
thread_local Thread thread;

// With a `wanted` of null, takes a free place for the runtime.
Graph* find_graph(const void* runtime, const void* wanted) {
  const uint64_t start = Hash().number(reinterpret_cast<uintptr_t>(runtime)).value();
  for (size_t probe = 0; probe < 64; ++probe) {
    Graph& graph = graphs[(start + probe) % graphs.size()];
    const void* expected = wanted;
    if (graph.runtime == wanted && graph.runtime.compare_exchange_strong(expected, runtime))
      return &graph;
  }
  return nullptr;
}

int on_clock(int (*original)(clockid_t, timespec*), clockid_t clock, timespec* time) {
  int status = original(clock, time);
  if (!thread.graph || clock != CLOCK_MONOTONIC || status != 0) return status;
  if (Buffer<uint64_t>* times = thread.times) {
    // A step of 0 µs could be the last of one operator or the first of the next.
    while (status == 0 && times->size() > 0 && nanoseconds(*time) < times->end()[-1] + 1000)
      status = original(clock, time);
    times->append(std::array{nanoseconds(*time)});
    return status;
  }
  const Buffer<opstat_op>& steps = thread.graph->steps;
  const size_t step = thread.readings++;
  const opstat_op next = step < steps.size() ? steps.begin()[step] : 0;
  if (next != thread.open) {
    opstat_end(std::exchange(thread.open, next));
    opstat_begin(next);
  }
  return status;
}

// One of XNNPACK's lists with an item for each operator.
template <typename Item>
class Answer {
 public:
  Answer(Ask ask, void* runtime, Question question) {
    size_t bytes = 0;
    ask(runtime, question, 0, nullptr, &bytes);
    // The zero after the items ends the last name.
    items_ = static_cast<Item*>(std::calloc(bytes + 1, 1));
    if (items_ && ask(runtime, question, bytes, items_, &bytes) == 0) size_ = bytes / sizeof(Item);
  }
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;
  ~Answer() { std::free(items_); }

  std::span<const Item> items() const { return {items_, size_}; }

 private:
  Item* items_ = nullptr;
  size_t size_ = 0;
};

// Returns false unless the readings add up to exactly the operators' timings.
bool learn_steps(Graph& graph, Ask ask, void* runtime, std::span<const uint64_t> times) {
  const Answer<char> names(ask, runtime, kNames);
  const Answer<uint64_t> timings(ask, runtime, kMicroseconds);
  size_t name_at = 0;
  size_t index = 0;
  for (const uint64_t microseconds : timings.items()) {
    if (name_at >= names.items().size()) return false;
    const char* type = &names.items()[name_at];
    name_at += std::strlen(type) + 1;
    const opstat_op op =
        opstat_define(Text<>(open_delegate, "/", type, ":", index++).c_str(), type);
    uint64_t sum = 0;
    do {
      const size_t step = graph.steps.size();
      if (step + 1 >= times.size() || !graph.steps.append(std::array{op})) return false;
      sum += (times[step + 1] - times[step]) / 1000;
    } while (sum < microseconds);
    if (sum != microseconds) return false;
  }
  return graph.steps.size() + 1 == times.size();
}

void report_spans(const Buffer<opstat_op>& steps, const Buffer<uint64_t>& times) {
  for (size_t first = 0, past = 0; first < steps.size(); first = past) {
    const opstat_op op = steps.begin()[first];
    while (past < steps.size() && steps.begin()[past] == op) ++past;
    opstat_span(op, times.begin()[first], times.begin()[past]);
  }
}

int run_first(int (*original)(void*), void* runtime, Graph& graph) {
  Ask ask = nullptr;
  if (const auto module = Module::at(reinterpret_cast<void*>(original)))
    module->find("xnn_get_runtime_profiling_info", ask);
  Buffer<uint64_t> times;
  opstat_expect(OPSTAT_EXPECT_SPANS);
  thread = {.graph = &graph, .times = &times};
  const int status = original(runtime);
  thread = {};
  graph.has_run = status == 0;
  if (graph.has_run && !(ask && learn_steps(graph, ask, runtime, {times.begin(), times.end()}))) {
    graph.steps.clear();
    opstat_note(
        "opstat could not tell XNNPACK's operators apart, so a call of that delegate is one row.");
  }
  report_spans(graph.steps, times);
  opstat_expect(OPSTAT_EXPECT_NOTHING);
  std::free(times.begin());
  return status;
}

// XNNPACK is written in C, and throws nothing.
int on_invoke(int (*original)(void*), void* runtime) {
  if (!open_delegate) return original(runtime);
  Graph* graph = find_graph(runtime, runtime);
  if (!graph) graph = find_graph(runtime, nullptr);
  if (!graph) return original(runtime);
  if (!graph->has_run) return run_first(original, runtime, *graph);
  thread = {.graph = graph};
  const int status = original(runtime);
  opstat_end(std::exchange(thread, {}).open);
  return status;
}

int on_create(int (*original)(void*, void*, void*, void*, uint32_t, void**), void* subgraph,
              void* weights, void* workspace, void* pool, uint32_t flags, void** runtime) {
  return original(subgraph, weights, workspace, pool, flags | kProfilingFlag, runtime);
}

int on_delete(int (*original)(void*), void* runtime) {
  if (Graph* graph = runtime ? find_graph(runtime, runtime) : nullptr) {
    graph->has_run = false;
    graph->steps.clear();
    graph->runtime = nullptr;
  }
  return original(runtime);
}

}  // namespace

void hook_xnnpack(const Module& module) {
  // A graph's steps must be forgotten with it, since the next graph may get its address.
  bool sees_deletion = false;
  module.for_each_import([&](const Import& import) {
    if (import.name == "xnn_delete_runtime")
      sees_deletion = Hook<on_delete>::install(module, import);
  });
  if (!sees_deletion) return;
  module.for_each_import([&](const Import& import) {
    if (import.name == "xnn_create_runtime_v4") Hook<on_create>::install(module, import);
    if (import.name == "xnn_invoke_runtime") Hook<on_invoke>::install(module, import);
    if (import.name == "clock_gettime") Hook<on_clock>::install(module, import);
  });
}

}  // namespace opstat::adapters::executorch
