#include "client/model/quantity.h"

#include <algorithm>
#include <cmath>

namespace opstat::client {
namespace {

// `value` follows from a and b, and changes by `by_a` and `by_b` for each unit of theirs.
Quantity propagated(double value, const Quantity& a, double by_a, const Quantity& b, double by_b) {
  Quantity result{weaker(a.state, b.state), value, weaker(a.method, b.method), std::nullopt};
  if (result.is_lower_bound()) result.state = Quantity::State::kUnknown;
  if (a.error && b.error) result.error = std::hypot(by_a * *a.error, by_b * *b.error);
  return result;
}

}  // namespace

std::optional<double> Quantity::rank() const {
  if (!is_known() && !is_lower_bound()) return std::nullopt;
  return may_be_nothing() ? 0 : value;
}

Quantity operator+(const Quantity& a, const Quantity& b) {
  return propagated(a.value + b.value, a, 1, b, 1);
}

Quantity operator-(const Quantity& a, const Quantity& b) {
  return propagated(a.value - b.value, a, 1, b, 1);
}

Quantity operator*(const Quantity& a, const Quantity& b) {
  return propagated(a.value * b.value, a, b.value, b, a.value);
}

Quantity operator*(double factor, const Quantity& quantity) {
  Quantity result = quantity;
  result.value *= factor;
  if (result.error) *result.error *= std::abs(factor);
  return result;
}

Quantity operator/(const Quantity& above, const Quantity& below) {
  const double doubt = below.error.value_or(0);
  if (below.value <= 0 || 2 * doubt > below.value) {
    const bool is_nothing = below.is_known() && !below.is_estimate();
    return {above.is_absent() || below.is_absent() || is_nothing ? Quantity::State::kAbsent
                                                                 : Quantity::State::kUnknown};
  }
  const double ratio = above.value / below.value;
  // As in Fieller's interval, a doubtful denominator widens the numerator's part too.
  const double slope = 1 / std::sqrt(below.value * below.value - doubt * doubt);
  return propagated(ratio, above, slope, below, ratio * slope);
}

Quantity as_share(Quantity quantity) {
  const double least = quantity.value - quantity.error.value_or(0);
  quantity.value = std::clamp(quantity.value, 0.0, 1.0);
  const bool holds_all = quantity.may_be_nothing() && quantity.value + *quantity.error >= 1;
  if (quantity.is_known() && quantity.is_estimate() && (least > 1 || holds_all))
    quantity.state = Quantity::State::kUnknown;
  return quantity;
}

Quantity share_of(const Quantity& part, const Quantity& whole) {
  Quantity counted = part;
  const bool is_bound = part.is_lower_bound();
  if (is_bound) counted.state = Quantity::State::kKnown;
  Quantity share = counted / whole;
  if (!share.is_known()) return share;
  if (is_bound) share.state = Quantity::State::kLowerBound;
  if (share.error && *whole.error >= *part.error) {
    const double of_rest = std::sqrt(*whole.error * *whole.error - *part.error * *part.error);
    share.error = std::hypot((1 - share.value) * *part.error, share.value * of_rest) / whole.value;
  }
  return as_share(share);
}

}  // namespace opstat::client
