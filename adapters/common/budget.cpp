#include "adapters/common/budget.h"

#include <opstat/adapter.h>

#include <bit>
#include <utility>

#include "adapters/common/choice.h"
#include "adapters/common/hook_cost.h"

namespace opstat::adapters {
namespace {

// The rest is for what every inference costs: its own markers, and the kernel's records.
constexpr double kShareForHooks = 0.2;
constexpr double kMostUnmarked = 2000;  // in a row, on average

// It does not depend on the program's locale, as strtod would.
double share_in(std::string_view text) {
  double share = 0;
  double place = 0;  // of the next digit, once it is past the point
  for (const char c : text.substr(0, text.find('%'))) {
    if (c == '.' && place == 0) {
      place = 0.1;
    } else if (c < '0' || c > '9') {
      return 0;
    } else {
      share = place == 0 ? 10 * share + (c - '0')
                         : share + std::exchange(place, place / 10) * (c - '0');
    }
  }
  return share / 100;
}

double budget() {
  static std::atomic<double> known = -1;
  if (known.load(std::memory_order_relaxed) >= 0) return known.load(std::memory_order_relaxed);
  const char* text = secure_getenv("OPSTAT_OVERHEAD");
  known = text ? share_in(text) : 0;
  if (text && *text && known == 0)
    complain("OPSTAT_OVERHEAD is '", text, "', and no percentage such as 1%; all ops are marked");
  return known;
}

// A mean of the latest few. Threads that race may lose one another's values.
class RecentMean {
 public:
  void add(uint64_t value) {
    const double before = get();
    const auto now = static_cast<double>(value);
    mean_.store(before == 0 ? now : before + (now - before) / 4, std::memory_order_relaxed);
  }
  double get() const { return mean_.load(std::memory_order_relaxed); }

 private:
  std::atomic<double> mean_ = 0;
};

// Inferences that are alike.
struct Series {
  // It draws the next gap before this inference runs, so its weight does not depend on its size.
  bool marks_next(uint32_t now_epoch) {
    if (epoch.load(std::memory_order_relaxed) != now_epoch) {
      epoch = now_epoch;
      unmarked_left = 0;
    }
    if (unmarked_left.fetch_sub(1, std::memory_order_relaxed) > 0) return false;
    const double own_ns = std::max(cpu_ns.get() - hook_ns.get(), cpu_ns.get() / 50);
    const double gap =
        own_ns > 0 ? (hook_ns.get() + around_ns.get()) / own_ns / (kShareForHooks * budget()) - 1
                   : 0;
    // From none to twice the mean, so that no cycle of requests is in step with the marking.
    const auto most = static_cast<uint32_t>(4 * std::clamp(gap, 0.0, kMostUnmarked) + 1) / 2;
    unmarked_left.store(static_cast<int32_t>(random_below(most + 1)), std::memory_order_relaxed);
    return true;
  }

  std::atomic<uint64_t> key = 0;
  std::atomic<uint32_t> epoch = 0;
  std::atomic<int32_t> unmarked_left = 0;
  // Of its marked inferences.
  RecentMean cpu_ns;
  RecentMean hook_ns;
  RecentMean around_ns;
};
std::array<Series, 256> all_series;
std::atomic<uint32_t> restarts = 0;

// 0 if it finds no place.
uint8_t series_of(const InferenceKind& kind) {
  const uint64_t key = Hash(kind.hash).number(std::bit_width(kind.size)).value() | 1;
  for (uint64_t tries = 0; tries < 16; ++tries) {
    const auto number = static_cast<uint8_t>(1 + (key / 2 + tries) % UINT8_MAX);
    uint64_t found = all_series[number].key.load(std::memory_order_relaxed);
    if (found == key ||
        (!found && (all_series[number].key.compare_exchange_strong(found, key) || found == key)))
      return number;
  }
  opstat_note(
      "--overhead does not hold for some inferences, because the program has too many models, "
      "phases and sizes. All their ops are marked.");
  return 0;
}

struct Thread {
  uint32_t depth = 0;
  uint8_t measured_series = 0;
  uint64_t begin_cpu_ns = 0;
};
thread_local Thread own;
// The next inference that ends reports it, whichever thread that is on.
std::atomic<uint64_t> unreported_around_ns = 0;

}  // namespace

bool has_budget() { return budget() > 0; }

InferencePlan plan_inference(const InferenceKind& kind) {
  if (own.depth > 0 || !has_budget()) return {0, marks_ops};
  uint32_t epoch = 0;
  const opstat_leave leave = opstat_leave_to_skip(&epoch);
  const bool may_skip =
      leave == OPSTAT_NOBODY_COUNTS || (leave == OPSTAT_MAY_SKIP && !kind.is_long);
  if (leave == OPSTAT_NOT_OUTERMOST) {
    opstat_note(
        "--overhead does not hold for inferences that run inside a marked call, or in a program "
        "that marks its inferences itself. All their ops are marked.");
  }
  const uint8_t series = may_skip ? series_of(kind) : 0;
  if (!series) return {};
  return {series, leave == OPSTAT_MAY_SKIP && all_series[series].marks_next(epoch + 2 * restarts)};
}

void restart_all_series() { ++restarts; }

void begin_inference(InferencePlan plan, bool models_first) {
  if (own.depth++ > 0) return opstat_inference_begin(models_first);
  hook_cost.report();
  hook_cost.is_in_inference = true;
  marks_ops = plan.marks_ops || models_first;
  own.measured_series = plan.marks_ops && !models_first ? plan.series : 0;
  if (own.measured_series) own.begin_cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
  if (models_first) all_series[plan.series].unmarked_left = 0;  // it stands in for none
  if (!plan.series || models_first) return opstat_inference_begin(models_first);
  opstat_series_inference_begin(plan.series, marks_ops);
}

void end_inference() {
  if (own.depth == 0 || --own.depth > 0) return opstat_inference_end();
  const bool has_around = unreported_around_ns.load(std::memory_order_relaxed) > 0;
  const uint64_t hook_ns = hook_cost.report(has_around ? unreported_around_ns.exchange(0) : 0);
  opstat_inference_end();
  hook_cost.is_in_inference = false;
  marks_ops = true;
  if (!own.measured_series) return;
  all_series[own.measured_series].hook_ns.add(hook_ns);
  all_series[own.measured_series].cpu_ns.add(now_ns(CLOCK_THREAD_CPUTIME_ID) - own.begin_cpu_ns);
}

void add_cost_around_inference(uint64_t ns) {
  unreported_around_ns += ns;
  if (own.measured_series) all_series[own.measured_series].around_ns.add(ns);
}

}  // namespace opstat::adapters
