// bench-markers ns|instructions LABEL [--peers]
//
// Measures an empty begin and end, in rounds interleaved with the floor and, if asked, the peers.
// bench/run calls it with and without a daemon.
#include <linux/perf_event.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

#include "contenders.h"

namespace {

double now_ns() {
  return std::chrono::duration<double, std::nano>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

// The kernel's too, since that is where a read() spends them.
std::function<double()> instruction_counter() {
  const int fd = open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, -1, false);
  if (fd < 0) return {};
  return [fd] {
    std::array<uint64_t, 2> values{};
    return read(fd, values.data(), sizeof values) < 0 ? 0 : static_cast<double>(values[1]);
  };
}

void measure(std::vector<Contender>& contenders, const std::function<double()>& meter, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    for (Contender& contender : contenders) {
      if (!contender.round) continue;
      const double start = meter();
      contender.round();
      contender.costs.push_back((meter() - start) / kPairs);
    }
    // Leaves the daemon time. Not a sleep, which would let the CPU slow down.
    for (const double until = now_ns() + 1e6; now_ns() < until;) {
    }
  }
  for (Contender& contender : contenders) std::sort(contender.costs.begin(), contender.costs.end());
}

void print(const Contender& contender, const Contender& floor) {
  if (!contender.round) {
    std::printf("%-42s skipped: %s\n", contender.name.c_str(), contender.why_not.c_str());
    return;
  }
  const std::vector<double>& costs = contender.costs;
  const size_t median = costs.size() / 2;
  std::printf("%-42s %9.1f %9.2f %9.1f %9.2f\n", contender.name.c_str(), costs[0],
              costs[0] / floor.costs[0], costs[median], costs[median] / floor.costs[median]);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool with_peers = argc == 4 && arguments[2] == "--peers";
  if (argc != 3 && !with_peers) {
    static_cast<void>(std::fputs("Use bench/run.\n", stderr));
    return 2;
  }
  const bool hardware = arguments[0] == "instructions";
  const std::function<double()> meter = hardware ? instruction_counter() : now_ns;
  if (!meter) {
    if (with_peers) std::puts("Instructions are not measured: that takes a PMU, and root.");
    return 0;
  }
  std::vector<Contender> contenders{two_timestamps()};
  if (with_peers && hardware) contenders.push_back(register_reads());
  if (with_peers)
    contenders.insert(contenders.end(), {group_reads(hardware), papi_reads(hardware)});
  contenders.push_back(markers(argv[2]));
  measure(contenders, meter, hardware ? 20 : 1000);
  if (with_peers) {
    std::printf("%-42s %9s %9s %9s %9s\n", ("An empty begin and end, in " + arguments[0]).c_str(),
                "least", "x floor", "median", "x floor");
  }
  for (size_t i = with_peers ? 0 : 1; i < contenders.size(); ++i)
    print(contenders[i], contenders[0]);
}
