#include "collectors/perf/prices.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <thread>

#include "collectors/perf/tap.h"
#include "os/clock.h"
#include "os/cpus.h"
#include "os/mapping.h"

namespace opstat::collectors {
namespace {

constexpr int kRounds = 6;
constexpr int kInRound = 16;

Result<Tap> tap_this_thread(EventOpener& opener, const TraceOptions& options) {
  Tap tap({.options = options, .ring_bytes = 4 * os::page_size()});
  if (auto added = tap.add_thread(opener, static_cast<uint32_t>(gettid())); !added)
    return fail(added.error());
  tap.enable(false);
  return tap;
}

// The best round is the one that nothing else disturbed.
double best_ns(const std::function<void()>& round) {
  uint64_t best = UINT64_MAX;
  for (int count = 0; count < kRounds; ++count) {
    const uint64_t start = os::now_ns();
    round();
    best = std::min(best, os::now_ns() - start);
  }
  return static_cast<double>(best) / kInRound;
}

void cause_faults() {
  const size_t bytes = kInRound * os::page_size();
  void* pages = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return;
  for (size_t at = 0; at < bytes; at += os::page_size())
    [[maybe_unused]] const char byte = static_cast<volatile char*>(pages)[at];
  munmap(pages, bytes);
}

// A thread on the caller's CPU, which answers each time that it is woken.
class Partner {
 public:
  ~Partner() { eventfd_write(there_.get(), kEnd); }

  void cause_switches() const {
    eventfd_t answer = 0;
    for (int count = 0; count < kInRound && eventfd_write(there_.get(), 1) == 0; ++count)
      eventfd_read(back_.get(), &answer);
  }

 private:
  static constexpr eventfd_t kEnd = 2;

  void answer() const {
    for (eventfd_t word = 0; eventfd_read(there_.get(), &word) == 0 && word < kEnd;)
      eventfd_write(back_.get(), 1);
  }

  os::Fd there_{eventfd(0, EFD_CLOEXEC)};
  os::Fd back_{eventfd(0, EFD_CLOEXEC)};
  std::jthread thread_{[this] { answer(); }};
};

// A sample is a gap between two readings of the clock, so the median of the longest gaps is one.
Result<double> sample_ns(EventOpener& opener) {
  constexpr uint32_t kPeriodNs = os::kMillisecond;
  constexpr size_t kSamples = 5;
  auto tap = tap_this_thread(opener, {.timer_ns = kPeriodNs});
  if (!tap) return fail(tap.error());
  std::array<uint64_t, kSamples> longest{};
  const uint64_t end = os::now_ns(CLOCK_THREAD_CPUTIME_ID) + (2 * kSamples - 1) * kPeriodNs / 2;
  for (uint64_t last = os::now_ns(), turn = 1;
       turn % 1024 != 0 || os::now_ns(CLOCK_THREAD_CPUTIME_ID) < end; ++turn) {
    const uint64_t before = std::exchange(last, os::now_ns());
    if (last - before <= longest.front()) continue;
    longest.front() = last - before;
    std::ranges::sort(longest);
  }
  return static_cast<double>(longest[kSamples / 2]);
}

Result<RecordPrices> measure_on_this_thread(EventOpener& opener) {
  os::stay_on(std::array{sched_getcpu()});
  const Partner partner;
  const auto cause_switches = [&] { partner.cause_switches(); };
  RecordPrices prices{-best_ns(cause_faults), 0, -best_ns(cause_switches)};
  if (const auto tap = tap_this_thread(opener, {.faults = true, .timer_ns = 10'000'000})) {
    prices.fault_ns = std::max(prices.fault_ns + best_ns(cause_faults), 0.0);
    prices.switch_ns = std::max(prices.switch_ns + best_ns(cause_switches), 0.0);
  } else {
    return fail(tap.error());
  }
  return sample_ns(opener).map([&](double ns) {
    prices.sample_ns = ns;
    return prices;
  });
}

}  // namespace

Result<RecordPrices> measure_record_prices(EventOpener& opener) {
  Result<RecordPrices> prices;
  std::jthread([&] { prices = measure_on_this_thread(opener); }).join();
  return prices;
}

}  // namespace opstat::collectors
