#include "client/analysis/derived.h"

#include <algorithm>

namespace opstat::client {
namespace {

using Value = std::optional<double>;

Value divide(Value above, Value below) {
  if (!above || !below || *below == 0) return std::nullopt;
  return *above / *below;
}

template <typename Count>
void derive_top_down(const v1::TopDown& top_down, const Count& count, Derived& out) {
  const std::string& formula = top_down.formula();
  const double width = top_down.width();
  const Value slots = width > 0 ? divide(count("cycles"), 1 / width) : count("td-slots");
  const auto share = [&](const char* event) { return divide(count(event), slots); };
  Value frontend = share("td-frontend");
  Value backend = share("td-backend");
  Value retiring = share("td-retired");
  const Value issued = share("td-issued");
  const Value recovery = share("td-recovery");
  Value wasted;
  if (!frontend) return;
  if (formula == "arm-n2")
    *frontend -= 1 / width;  // an erratum counts one slot too many in each cycle

  if (formula == "skylake" && issued && retiring && recovery) {
    wasted = *issued - *retiring + width * *recovery;
    backend = 1 - *frontend - *wasted - *retiring;
  } else if (formula == "intel" && backend && retiring) {
    wasted = 1 - *frontend - *backend - *retiring;
  } else if (formula == "amd" && issued && retiring) {
    wasted = *issued - *retiring;
  } else if (const Value useful = divide(retiring, issued);
             formula.starts_with("arm") && useful && backend) {
    retiring = (1 - *frontend - *backend) * *useful;
    wasted = 1 - *frontend - *backend - *retiring;
  }
  // Counters that start a few cycles apart can put a share just past its bounds.
  const auto bounded = [](Value value) {
    return value ? Value(std::clamp(*value, 0.0, 1.0)) : value;
  };
  out.retiring = bounded(retiring);
  out.bad_speculation = bounded(wasted);
  out.frontend_bound = bounded(frontend);
  out.backend_bound = bounded(backend);
}

}  // namespace

Derived derive(const View& view, const Line& line) {
  const auto count_at = [&](std::optional<size_t> event) -> Value {
    const std::optional<Sum> sum = event ? line.counts[*event] : std::nullopt;
    if (!sum) return std::nullopt;
    // A spin loop's IPC and miss rate say nothing of the op.
    return static_cast<double>(
        profile::minus_or_zero(view.amount(*sum), sum->waiting + sum->nested_waiting));
  };
  const auto count = [&](const char* name) { return count_at(view.known.find(name)); };
  Derived derived;
  derived.ipc = divide(count("instructions"), count("cycles"));
  derived.mpki = divide(count_at(view.known.misses), divide(count("instructions"), 1000));
  derived.miss_rate = divide(count("cache-misses"), count("cache-references"));
  derived.branch_miss_rate = divide(count("branch-misses"), count("branches"));
  if (view.process.has_top_down()) derive_top_down(view.process.top_down(), count, derived);
  return derived;
}

}  // namespace opstat::client
