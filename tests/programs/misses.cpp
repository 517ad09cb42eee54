// Ops with a known number of cache misses, on any CPU whose last level is smaller than 4 MB and
// does not prefetch: the emulated one.
#include <chrono>
#include <random>

#include "instructions.h"
#include "scenario.h"

namespace {

// Reads one line after another of more memory than the cache holds, so that each read misses.
class Sweeper {
 public:
  Sweeper() : memory_(kLines * kLineBytes, 1) {}

  // With about so many instructions for each miss.
  __attribute__((always_inline)) void miss(long misses, long instructions = 0) {
    const volatile char* memory = memory_.data();
    size_t line = next_;
    for (; misses > 0; --misses, line = (line + 1) % kLines) {
      (void)memory[line * kLineBytes];
      if (instructions > kOwnInstructions) run_instructions(instructions - kOwnInstructions);
    }
    next_ = line;
  }

 private:
  static constexpr size_t kLines = 65'536;
  static constexpr size_t kLineBytes = 64;
  static constexpr long kOwnInstructions = 10;

  std::vector<char> memory_;
  size_t next_ = 0;
};

// known-misses ROUNDS [INFERENCES]: each op is named by its misses. With 1, a round is an
// inference.
const Scenario kKnownMisses("known-misses", [] {
  const bool iterations = argument(1, 0) != 0;
  Sweeper sweeper;
  std::vector<std::pair<long, opstat_op>> ops;
  for (const long misses : {0, 1000, 100'000})
    ops.emplace_back(misses, opstat_define(std::to_string(misses).c_str(), ""));
  for (long round = argument(0, 10); round > 0; --round) {
    if (iterations) opstat_iteration_begin();
    for (const auto& [misses, op] : ops) {
      const opstat_scope scope(op);
      sweeper.miss(misses);
      run_instructions(10'000);
    }
    if (iterations) opstat_iteration_end();
  }
});

void add_scaled(float* __restrict to, float factor, const float* __restrict from, size_t count) {
  for (size_t index = 0; index < count; ++index) to[index] += factor * from[index];
}

// matmuls ROUNDS: an 8 x 512 matrix of floats times one of 512 x 1024, which has 2 MB. "untiled"
// goes through all of the second for each row of the first. "tiled" goes through 256 KB of it at a
// time.
const Scenario kMatmuls("matmuls", [] {
  constexpr size_t kRows = 8;
  constexpr size_t kDepth = 512;
  constexpr size_t kColumns = 1024;
  const std::vector<float> left(kRows * kDepth, 1);
  const std::vector<float> right(kDepth * kColumns, 1);
  std::vector<float> product(kRows * kColumns);
  const auto multiply = [&](const char* name, size_t tile) {
    const opstat_op op = opstat_define(name, "matmul");
    opstat_work(op, 2 * kRows * kDepth * kColumns,
                sizeof(float) * (left.size() + right.size() + product.size()));
    const opstat_scope scope(op);
    for (size_t first = 0; first < kDepth; first += tile) {
      for (size_t row = 0; row < kRows; ++row) {
        for (size_t k = first; k < first + tile; ++k)
          add_scaled(&product[row * kColumns], left[row * kDepth + k], &right[k * kColumns],
                     kColumns);
      }
    }
  };
  for (long round = argument(0, 1); round > 0; --round) {
    multiply("untiled", kDepth);
    multiply("tiled", 64);
  }
  say(std::to_string(product.back()));
});

// A single long call, whose misses all come in its first tenth.
const Scenario kFrontLoaded("front-loaded", [] {
  Sweeper sweeper;
  OPSTAT_SCOPE("300000");
  sweeper.miss(300'000);
  run_instructions(20'000'000);
});

// neighbours SEED INSTRUCTIONS_A_CALL INSTRUCTIONS_IN_ALL ON_A_POOL: after a lull and a burst, two
// ops of the same length take turns, in a loop that never varies. "heavy" misses 50 times as often
// as "quiet". It prints the misses of each.
const Scenario kNeighbours("neighbours", [] {
  constexpr long kHeavyInstructions = 20;
  constexpr long kQuietInstructions = 50 * kHeavyInstructions;
  std::mt19937 random(static_cast<unsigned>(argument(0, 1)));
  const double size = std::uniform_real_distribution(0.9, 1.1)(random);
  const auto length = static_cast<long>(size * static_cast<double>(argument(1, 50'000)));
  const long in_all = argument(2, 1'000'000'000);
  const long workers = argument(3, 0) ? 2 : 0;
  std::vector<Sweeper> sweepers(2);
  Pool pool(static_cast<size_t>(workers));

  const auto run = [&](opstat_op op, long misses, long instructions) {
    const std::function<void(size_t)> job = [&](size_t worker) {
      sweepers[worker].miss(misses / std::max(workers, 1L), instructions);
    };
    const opstat_scope scope(op);
    workers ? pool.run(job) : job(0);
  };
  run(opstat_define("lull", ""), 100, in_all / 2000);
  run(opstat_define("burst", ""), in_all / 200, 0);
  const opstat_op heavy = opstat_define("heavy", "");
  const opstat_op quiet = opstat_define("quiet", "");
  const long quiet_misses = length / kQuietInstructions / 2 * 2;
  const long turns = in_all / length / 2;
  for (long turn = 0; turn < turns; ++turn) {
    run(heavy, 50 * quiet_misses, kHeavyInstructions);
    run(quiet, quiet_misses, kQuietInstructions);
  }
  say(std::to_string(turns * 50 * quiet_misses) + " " + std::to_string(turns * quiet_misses));
});

// thread-each REQUESTS PAUSE_US MISSES [HELPED]: each request has a thread of its own. "parse" has
// 10 faults and so many misses, and "infer" three times as many of both. With HELPED, one thread
// marks them all, and each op has a new thread without markers.
const Scenario kThreadEach("thread-each", [] {
  const std::array ops{opstat_define("parse", ""), opstat_define("infer", "")};
  const long misses = argument(2, 0);
  Sweeper sweeper;
  for (long request = argument(0, 1); request > 0; --request) {
    Pages pages(40);
    const auto work = [&](long times) {
      pages.touch(static_cast<size_t>(10 * times));
      sweeper.miss(times * misses);
    };
    const auto serve = [&](const std::function<void(long)>& do_work) {
      for (const size_t op : {0U, 1U}) {
        const opstat_scope scope(ops[op]);
        do_work(op ? 3 : 1);
      }
    };
    if (argument(3, 0)) {
      serve([&](long times) { const std::jthread helper(work, times); });
    } else {
      const std::jthread own([&] { serve(work); });
    }
    std::this_thread::sleep_for(std::chrono::microseconds(argument(1, 0)));
  }
});

// A server's threads come and go, and then one stays: it makes so many calls of 100,000 misses.
const Scenario kOneStays("one-stays", [] {
  const opstat_op op = opstat_define("100000", "");
  Sweeper sweeper;
  const auto serve = [&](long calls) {
    for (; calls > 0; --calls) {
      const opstat_scope scope(op);
      sweeper.miss(100'000, 100);
    }
  };
  for (int request = 0; request < 10; ++request) const std::jthread own(serve, 1);
  const std::jthread stays(serve, argument(0, 1));
});

}  // namespace
