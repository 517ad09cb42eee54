#include "client/model/top_down.h"

namespace opstat::client {

TopDownShares top_down_shares(const MetricInputs& inputs) {
  if (!inputs.top_down) return {};
  const std::string& formula = inputs.top_down->formula;
  const double width = inputs.top_down->width;
  const auto count = [&](const char* name) { return inputs.count(name); };
  const Quantity one = Quantity::exactly(1);
  const Quantity slots = width > 0 ? width * count("cycles") : count("td-slots");
  // Only some cores have these events, and older captures lack them.
  const auto correction = [&](const char* name) {
    return inputs.has(name) ? count(name) : Quantity::exactly(0);
  };
  const Quantity front = count("td-frontend") - correction("td-dropped");
  const Quantity back = count("td-backend") + 5 * correction("td-clears");
  const Quantity retired = count("td-retired");
  const Quantity issued = count("td-issued");
  const Quantity recovery = count("td-recovery");
  // An erratum counts one slot too many in each cycle.
  const Quantity extra = Quantity::exactly(formula == "arm-n2" ? 1 / width : 0);

  const Quantity frontend = front / slots - extra;
  if (frontend.is_absent()) return {};
  Quantity backend = back / slots;
  Quantity retiring = retired / slots;
  Quantity wasted;
  if (formula == "skylake") {
    wasted = (issued - retired + width * recovery) / slots;
    if (!wasted.is_absent()) backend = one - (front + issued + width * recovery) / slots;
  } else if (formula == "intel") {
    wasted = one - (front + back + retired) / slots;
  } else if (formula == "amd") {
    wasted = (issued - retired) / slots;
  } else if (formula.starts_with("arm")) {
    const Quantity unstalled = one + extra - (front + back) / slots;
    const Quantity useful = retired / issued;
    wasted = unstalled * (one - useful);
    if (!wasted.is_absent()) retiring = unstalled * useful;
  }
  // Even exact counters start a few cycles apart, which can put a share just past its bounds.
  return {as_share(retiring), as_share(wasted), as_share(frontend), as_share(backend)};
}

}  // namespace opstat::client
