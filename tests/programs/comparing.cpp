// Programs that come in an old and a new version.
#include <ctime>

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

using FourFloats = float __attribute__((vector_size(16)));

template <typename Number>
[[gnu::noinline]] void scale(std::vector<float>& data, float by) {
  auto* numbers = reinterpret_cast<volatile Number*>(data.data());
  const size_t count = data.size() * sizeof(float) / sizeof(Number);
  for (size_t at = 0; at < count; ++at) numbers[at] = numbers[at] * by + by;
}

void keep_scaling(const char* name, bool by_vectors, long kilobytes) {
  const volatile float factor = 0.5F;
  std::vector<float> data(static_cast<size_t>(kilobytes) * 1024 / sizeof(float), 1);
  const opstat_op op = opstat_define(name, "Loop");
  opstat_work(op, 2 * data.size(), data.size() * sizeof(float));
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
    const opstat_scope open(op);
    (by_vectors ? scale<FourFloats> : scale<float>)(data, factor);
  }
}

// scaling LANES KILOBYTES: the op "scale" multiplies and adds to an array, 1 or 4 floats at a time,
// and the op "same" does so to 256 KB, 4 at a time. Each gets 0.2 s of CPU time or more.
const Scenario kScaling("scaling", [] {
  keep_scaling("scale", argument(0, 4) == 4, argument(1, 256));
  keep_scaling("same", true, 256);
});

}  // namespace
