// What an adapter would mark, with <opstat/adapter.h>.
#include <ctime>

#include "instructions.h"
#include "scenario.h"

namespace {

uint64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

opstat_op kernel(const char* name, const char* shape = "", uint64_t flops = 0) {
  const opstat_op op = opstat_define(name, name);
  opstat_set_role(op, OPSTAT_KERNEL);
  const opstat_op shaped = *shape ? opstat_shaped(op, shape) : op;
  if (flops) opstat_work(shaped, flops, 8);
  return shaped;
}

// A model of a block of two layers and an addition, of which the input grows.
const Scenario kLayers("layers", [] {
  Pages pages(1000);
  opstat_runtime("Toy", "1.0");
  opstat_note("A toy is no runtime.");
  for (uint64_t tokens = 1; tokens <= 4; ++tokens) {
    const std::string shape = "bf16[" + std::to_string(tokens) + ",64]";
    opstat_inference_begin(0);
    opstat_inference_begin(0);  // as a runtime inside a runtime would
    {
      const opstat_scope block(opstat_define("block", "Block"));
      for (const char* name : {"block.a", "block.b"}) {
        const opstat_scope layer(opstat_define(name, "Linear"));
        call(kernel("view"));
        const opstat_scope wrapper(kernel("linear", shape.c_str(), 100 * tokens));
        const opstat_scope inner(kernel("addmm", shape.c_str(), 100 * tokens));
        pages.touch(name[6] == 'a' ? 40 : 20);
      }
      opstat_begin(kernel("unnamed"));
      pages.touch(10);
      opstat_end_as(kernel("add"));
    }
    opstat_inference_end();
    opstat_inference_end();
  }
});

// Two inferences of each of two models, and then perhaps three that the program marks itself.
const Scenario kInferences("inferences", [] {
  for (int i = 0; i < 4 + argument(0, 0); ++i) {
    if (i >= 4) opstat_iteration_begin();
    for (int repeat = 0; repeat < (i >= 4 ? 5 : 1); ++repeat) {
      opstat_inference_begin(i == 2);
      call(opstat_define("op", ""));
      opstat_inference_end();
    }
    if (i >= 4) opstat_iteration_end();
  }
});

// As ggml's team: the worker starts each node first, and ends it last.
const Scenario kTeam("team", [] {
  const std::array nodes{opstat_define("first", ""), opstat_define("second", "")};
  std::barrier step(2);
  std::jthread worker([&] {
    Pages pages(1000);
    warm_stack();
    for (int i = 0; i < 10; ++i) {
      opstat_help_op_begin(nodes[i % 2]);
      pages.touch(i % 2 ? 50 : 20);
      opstat_wait_begin();
      pages.touch(3);
      for (int j = 0; j < 2; ++j) step.arrive_and_wait();
      opstat_wait_end();
      opstat_help_op_end(nodes[i % 2]);
    }
  });
  for (int i = 0; i < 10; ++i) {
    step.arrive_and_wait();
    call(nodes[i % 2]);
    step.arrive_and_wait();
  }
});

const Scenario kSpans("spans", [] {
  Pages pages(100);
  const opstat_op early = opstat_define("early", "");
  const opstat_op prompt = opstat_define("prompt", "");
  OPSTAT_SCOPE("delegate");
  std::array<uint64_t, 3> times{monotonic_ns()};
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  pause_at("waiting");  // for a report, after which the daemon is past the first span
  times[1] = monotonic_ns();
  spin_for_cpu_ns(100'000);
  pages.touch(30);
  spin_for_cpu_ns(100'000);
  times[2] = monotonic_ns();
  spin_for_cpu_ns(100'000);
  pages.touch(70);
  opstat_span(early, times[0], times[0] + 1'000'000);
  opstat_span(prompt, times[1], times[2]);
});

// Three inferences whose calls are reported afterwards: of what length, and after how many ms.
const Scenario kHindsight("hindsight", [] {
  Pages pages(300);
  const long instructions = argument(0, 1'000'000);
  const std::chrono::milliseconds delay(argument(1, 0));
  const opstat_op delegate = opstat_define("delegate", "");
  const std::array ops{opstat_define("short", ""), opstat_define("long", "")};
  for (int inference = 0; inference < 3; ++inference) {
    opstat_inference_begin(0);
    opstat_expect(OPSTAT_EXPECT_SPANS);
    std::array<uint64_t, 3> times{monotonic_ns()};
    for (const size_t op : {0U, 1U}) {
      run_instructions(instructions * (op ? 3 : 1) / 2);
      pages.touch(op ? 70 : 30);
      run_instructions(instructions * (op ? 3 : 1) / 2);
      times[op + 1] = monotonic_ns();
    }
    if (inference == 1) std::this_thread::sleep_for(delay);
    opstat_begin_earlier(delegate);
    for (const size_t op : {0U, 1U}) opstat_span(ops[op], times[op], times[op + 1]);
    opstat_end(delegate);
    opstat_inference_end();
  }
});

}  // namespace
