// A value with its quality: how it was counted, and how far it can be trusted. Arithmetic carries
// the quality along, so a metric is written as its formula. The operands' errors are taken to be
// independent, so a formula should name each count once.
#pragma once

#include <optional>

#include "client/model/quality.h"

namespace opstat::client {

struct Quantity {
  enum class State : uint8_t {
    kKnown,
    kLowerBound,  // a part was not counted
    kUnknown,     // its inputs were counted, but not well enough
    kAbsent,      // an input was not counted, or there is no such figure, as for 0 / 0
  };

  static Quantity exactly(double value) { return {State::kKnown, value}; }

  bool is_known() const { return state == State::kKnown; }
  bool is_lower_bound() const { return state == State::kLowerBound; }
  bool is_unknown() const { return state == State::kUnknown; }
  bool is_absent() const { return state == State::kAbsent; }
  bool is_estimate() const { return client::is_estimate(method); }
  bool may_be_nothing() const { return error && *error > 0 && *error >= value; }
  // What rows are sorted by, so that chance puts no row first.
  std::optional<double> rank() const;

  State state = State::kAbsent;
  double value = 0;
  v1::Method method = v1::METHOD_EXACT;  // the weakest that went into it
  std::optional<double> error = 0;       // half the width of a 95% interval, if that is known
};

inline Quantity::State weaker(Quantity::State a, Quantity::State b) {
  using enum Quantity::State;
  return weaker_by({kKnown, kLowerBound, kUnknown, kAbsent}, a, b);
}

Quantity operator+(const Quantity& a, const Quantity& b);
Quantity operator-(const Quantity& a, const Quantity& b);
Quantity operator*(const Quantity& a, const Quantity& b);
Quantity operator*(double factor, const Quantity& quantity);
// Unknown if the interval of `below` is wider than ±50%.
Quantity operator/(const Quantity& above, const Quantity& below);

// Brings the value between 0 and 1. An estimate is unknown if its interval holds every possible
// share, or lies wholly above 1.
Quantity as_share(Quantity quantity);

// For a `whole` that was summed from `part` and others, so that their errors are not independent.
Quantity share_of(const Quantity& part, const Quantity& whole);

}  // namespace opstat::client
