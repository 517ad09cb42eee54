#include "client/model/quantity_text.h"

#include <fmt/core.h>

#include <cmath>

#include "client/model/numbers.h"

namespace opstat::client {
namespace {

bool shows_interval(const Quantity& quantity) {
  return quantity.error && *quantity.error > 0 && 20 * *quantity.error >= quantity.value;
}

}  // namespace

std::string marked_text(const Quantity& quantity,
                        const std::function<std::string(double)>& text_of) {
  if (quantity.is_absent()) return "";
  if (quantity.is_unknown()) return std::string(kUnknownMark);
  std::string text =
      text_of(quantity.may_be_nothing() && quantity.is_known() ? quantity.value + *quantity.error
                                                               : quantity.value);
  const bool is_tiny = text.starts_with('<');  // as "<0.01", which is an upper bound already
  if (!quantity.is_known()) return is_tiny ? ">0" : ">" + text;
  if (!quantity.is_estimate()) return text;
  if (!quantity.error) return fmt::format("~{}{}", is_tiny ? text_of(0) : text, kNoIntervalMark);
  if (is_tiny) return text;
  if (quantity.may_be_nothing()) return "<" + text;
  if (!shows_interval(quantity)) return "~" + text;
  return fmt::format("~{}±{:.0f}%", text, 100 * *quantity.error / quantity.value);
}

std::string ratio_text(const Quantity& ratio, int decimals, std::string_view suffix) {
  return marked_text(ratio, [&](double value) {
    const int kept = shows_interval(ratio) && value >= 10 ? 0 : decimals;
    const double steps = std::pow(10, kept);
    // An upper bound must still hold when it is rounded.
    if (ratio.may_be_nothing()) value = std::ceil(value * steps) / steps;
    return fixed_text(value, kept).append(suffix);
  });
}

std::string percent_cell(const Quantity& share) {
  Quantity percent = 100 * share;
  if (!percent.is_estimate()) percent.value = std::round(percent.value);  // 0% rather than <1%
  return ratio_text(percent, 0, "%");
}

}  // namespace opstat::client
