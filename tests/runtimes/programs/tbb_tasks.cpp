// Two callers each run an op with each of TBB's ways to make tasks. Each task has 10 page faults.
// With -DPIPELINE one caller also runs a pipeline.
#include <opstat/opstat.h>
#include <sys/mman.h>
#include <tbb/flow_graph.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_group.h>

#include <atomic>
#include <stdexcept>
#include <thread>

namespace {

constexpr int kTasks = 1000;

void work(int /*task*/) {
  constexpr size_t kBytes = size_t{10} * 4096;
  void* pages = mmap(nullptr, kBytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t at = 0; at < kBytes; at += 4096) static_cast<volatile char*>(pages)[at] = 1;
  munmap(pages, kBytes);
}

void run_loop() {
  OPSTAT_SCOPE("loop");
  tbb::parallel_for(0, kTasks, work);
}

void run_graph() {
  OPSTAT_SCOPE("graph");
  tbb::flow::graph graph;
  tbb::flow::function_node<int, int> first(graph, tbb::flow::unlimited, [](int n) { return n; });
  tbb::flow::function_node<int> second(graph, tbb::flow::unlimited, work);
  tbb::flow::make_edge(first, second);
  for (int task = 0; task < kTasks; ++task) first.try_put(task);
  graph.wait_for_all();
}

void run_failing_group() {
  OPSTAT_SCOPE("failing");
  tbb::task_group group;
  for (int task = 0; task < kTasks; ++task) group.run([] { throw std::runtime_error("refused"); });
  try {
    group.wait();
  } catch (const std::runtime_error&) {
    return;
  }
  std::abort();
}

#ifdef PIPELINE
void run_pipeline() {
  OPSTAT_SCOPE("pipeline");
  int tasks = 0;
  const auto next = [&](tbb::flow_control& control) {
    if (tasks == kTasks) control.stop();
    return tasks++;
  };
  tbb::parallel_pipeline(4, tbb::make_filter<void, int>(tbb::filter_mode::serial_in_order, next) &
                                tbb::make_filter<int, void>(tbb::filter_mode::parallel, &work));
}
#endif

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, 4);
#ifdef PIPELINE
  run_loop();
  run_pipeline();
#else
  const std::jthread other(run_loop);
  run_graph();
#endif
  run_failing_group();
}
