// Times an empty begin and end, in rounds interleaved with the floor and, if asked, the peers.
// bench/run calls it with and without a daemon.
#include <linux/perf_event.h>
#include <opstat/opstat.h>
#include <unistd.h>
#ifdef HAVE_PAPI
#include <papi.h>
#endif

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace {

constexpr size_t kRounds = 1000;
constexpr size_t kPairs = 1000;  // in a round: few enough that the daemon keeps up

struct Contender {
  std::string name;
  std::function<void()> round;  // empty if it cannot run here
  std::string why_not{};
  std::vector<double> ns{};
};

template <typename Pair>
std::function<void()> round_of(Pair pair) {
  return [pair] {
    for (size_t i = 0; i < kPairs; ++i) pair(i);
  };
}

Contender two_timestamps() {
  static std::array<volatile uint64_t, 2 * kPairs> stamps;
  return {"Two timestamps with their stores", round_of([](size_t i) {
            stamps[2 * i] = opstat_cpu_ticks_();
            stamps[2 * i + 1] = opstat_cpu_ticks_();
          })};
}

Contender markers(const char* name) {
  return {name, round_of([op = opstat_define("empty", "")](size_t) {
            opstat_begin(op);
            opstat_end(op);
          })};
}

Contender group_reads() {
  const std::string name = "Two group read()s";
  int leader = -1;
  for (const uint64_t config : {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS}) {
    perf_event_attr attr{};
    attr.size = sizeof attr;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = config;
    attr.exclude_kernel = 1;
    attr.read_format = PERF_FORMAT_GROUP;
    const auto fd = static_cast<int>(syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0));
    if (fd < 0) return {name, {}, "the kernel does not let this user count"};
    if (leader < 0) leader = fd;
  }
  return {name, round_of([leader](size_t) {
            std::array<uint64_t, 3> values{};
            for (int i = 0; i < 2; ++i) {
              if (read(leader, values.data(), sizeof values) < 0) std::abort();
            }
          })};
}

Contender papi_reads() {
  const std::string name = "Two PAPI_reads";
#ifdef HAVE_PAPI
  int events = PAPI_NULL;
  if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
      PAPI_create_eventset(&events) != PAPI_OK ||
      PAPI_add_named_event(events, "perf::TASK-CLOCK") != PAPI_OK ||
      PAPI_add_named_event(events, "perf::PAGE-FAULTS") != PAPI_OK ||
      PAPI_start(events) != PAPI_OK) {
    return {name, {}, "PAPI does not start on this CPU, or for this user"};
  }
  return {name, round_of([events](size_t) {
            std::array<long long, 2> values{};
            for (int i = 0; i < 2; ++i) {
              if (PAPI_read(events, values.data()) != PAPI_OK) std::abort();
            }
          })};
#else
  return {name, {}, "built without PAPI (libpapi-dev)"};
#endif
}

void measure(std::vector<Contender>& contenders) {
  using Clock = std::chrono::steady_clock;
  for (size_t round = 0; round < kRounds; ++round) {
    for (Contender& contender : contenders) {
      if (!contender.round) continue;
      const auto start = Clock::now();
      contender.round();
      const std::chrono::duration<double, std::nano> taken = Clock::now() - start;
      contender.ns.push_back(taken.count() / kPairs);
    }
    // Not a sleep, which would let the CPU slow down.
    for (const auto until = Clock::now() + std::chrono::microseconds(500); Clock::now() < until;) {
    }
  }
  for (Contender& contender : contenders) std::sort(contender.ns.begin(), contender.ns.end());
}

void print(const Contender& contender, const Contender& floor) {
  if (!contender.round) {
    std::printf("%-42s skipped: %s\n", contender.name.c_str(), contender.why_not.c_str());
    return;
  }
  const size_t median = kRounds / 2;
  std::printf("%-42s %9.1f %9.2f %10.1f %9.2f\n", contender.name.c_str(), contender.ns[0],
              contender.ns[0] / floor.ns[0], contender.ns[median],
              contender.ns[median] / floor.ns[median]);
}

}  // namespace

int main(int argc, char** argv) {
  const bool with_peers = argc == 3 && std::string(argv[2]) == "--peers";
  if (argc != 2 && !with_peers) {
    static_cast<void>(
        std::fputs("Usage: bench-markers LABEL [--peers]; bench/run does it all\n", stderr));
    return 2;
  }
  std::vector<Contender> contenders{two_timestamps(), markers(argv[1])};
  if (with_peers) contenders.insert(contenders.begin() + 1, {group_reads(), papi_reads()});
  measure(contenders);
  if (with_peers) {
    std::printf("%-42s %9s %9s %10s %9s\n", "An empty begin and end", "least ns", "x floor",
                "median ns", "x floor");
  }
  for (size_t i = with_peers ? 0 : 1; i < contenders.size(); ++i)
    print(contenders[i], contenders[0]);
}
