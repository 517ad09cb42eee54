// Programs that come in an old and a new version.
#include "instructions.h"
#include "scenario.h"

namespace {

// twenty [PERCENT [INFERENCES [FIRST OP [INSTRUCTIONS]]]]: twenty ops of equal work, but for op7,
// which has so many percent more. The load and the first inference are the longer for that too.
const Scenario kTwenty("twenty", [] {
  const long instructions = argument(3, 400'000);
  std::vector<std::pair<opstat_op, long>> ops;
  for (long number = argument(2, 0); ops.size() < 20; ++number) {
    ops.emplace_back(opstat_define(("op" + std::to_string(number)).c_str(), "Loop"),
                     instructions / 200 * (100 + (number == 7 ? argument(0, 0) : 0)) * 2);
  }
  for (long iteration = 0; iteration < argument(1, 50); ++iteration) {
    opstat_iteration_begin();
    for (const auto& [op, work] : ops) {
      opstat_begin(op);
      run_instructions(work + (iteration == 0 ? argument(0, 0) * 10'000 : 0));
      opstat_end(op);
    }
    opstat_iteration_end();
  }
});

// faulting CALLS PAGES: an op with so many faults in each call, after one that loads. No
// inferences.
const Scenario kFaulting("faulting", [] {
  const auto each = static_cast<size_t>(argument(1, 10));
  Pages pages(1000 + static_cast<size_t>(argument(0, 10)) * each);
  warm_stack();
  pages.touch(0);
  {
    OPSTAT_SCOPE("load");
    pages.touch(1000);
  }
  for (long i = 0; i < argument(0, 10); ++i) {
    OPSTAT_SCOPE("touch");
    pages.touch(each);
  }
});

// numbered [INFERENCES [MILLISECONDS BETWEEN]]: the op of inference N faults N times.
const Scenario kNumbered("numbered", [] {
  warm_stack();
  call(opstat_define("load", ""));
  say("started");
  for (long number = 1; number <= argument(0, 10); ++number) {
    Pages pages(static_cast<size_t>(number));
    pages.touch(0);
    opstat_iteration_begin();
    {
      OPSTAT_SCOPE("numbered");
      pages.touch(static_cast<size_t>(number));
    }
    opstat_iteration_end();
    std::this_thread::sleep_for(std::chrono::milliseconds(argument(1, 0)));
  }
});

// model CALLS: inferences of 100 layers with a kernel in each, of seeded lengths around a
// microsecond.
const Scenario kModel("model", [] {
  std::vector<opstat_op> layers(100);
  for (size_t i = 0; i < layers.size(); ++i)
    layers[i] = opstat_define(("layer" + std::to_string(i)).c_str(), "Layer");
  const opstat_op kernel = opstat_define("kernel", "Kernel");
  uint32_t random = 1;
  for (long calls = 0; calls < argument(0, 200); calls += 200) {
    opstat_iteration_begin();
    for (const opstat_op layer : layers) {
      random = random * 1'664'525 + 1'013'904'223;
      opstat_begin(layer);
      opstat_begin(kernel);
      run_instructions(2 + 2 * (random >> 20));
      opstat_end(kernel);
      opstat_end(layer);
    }
    opstat_iteration_end();
  }
});

}  // namespace
