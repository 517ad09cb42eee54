#include "client/model/compare/statistics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

namespace opstat::client {
namespace {

// The chance that |t| is below sqrt(degrees) * tan(angle): Abramowitz and Stegun, 26.7.3 and 4.
double chance_within(double angle, size_t degrees) {
  const bool odd = degrees % 2 == 1;
  const double cosine = std::cos(angle);
  double sum = 0;
  double term = odd ? cosine : 1;
  for (size_t power = odd; power + 2 <= degrees; power += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  sum *= std::sin(angle);
  return odd ? (angle + sum) * 2 / std::numbers::pi : sum;
}

// A mean without the highest and the lowest fifth, since a busy machine spoils whole runs. Its
// variance is Yuen's, from the values with those two fifths moved to the edges of the others.
struct Trimmed {
  explicit Trimmed(const std::vector<double>& values) : kept(values.size()) {
    std::iota(kept.begin(), kept.end(), 0);
    std::sort(kept.begin(), kept.end(), [&](size_t a, size_t b) { return values[a] < values[b]; });
    // With few runs, each degree of freedom is worth more than that.
    const auto cut = static_cast<ptrdiff_t>(values.size() < 8 ? 0 : (values.size() - 3) / 5);
    kept = {kept.begin() + cut, kept.end() - cut};
    std::vector<double> moved;
    moved.reserve(values.size());
    for (const double value : values)
      moved.push_back(std::clamp(value, values[kept.front()], values[kept.back()]));
    const double centre =
        std::accumulate(moved.begin(), moved.end(), 0.0) / static_cast<double>(moved.size());
    for (const double value : moved) variance += (value - centre) * (value - centre);
    variance /= static_cast<double>(kept.size() * std::max<size_t>(degrees(), 1));
  }

  size_t degrees() const { return kept.size() - 1; }
  double mean_of(const std::vector<double>& values) const {
    double sum = 0;
    for (const size_t index : kept) sum += values[index] - values[kept.front()];
    return values[kept.front()] + sum / static_cast<double>(kept.size());
  }

  std::vector<size_t> kept;
  double variance = 0;  // of the mean
};

Change change_apart(const std::vector<double>& before, const std::vector<double>& after,
                    double chance) {
  const Trimmed first(before);
  const Trimmed second(after);
  Change change{first.mean_of(before), second.mean_of(after), std::nullopt};
  if (first.degrees() == 0 || second.degrees() == 0) return change;
  const double variance = first.variance + second.variance;
  change.error = 0;
  if (variance == 0) return change;
  // Welch's.
  const auto part = [&](const Trimmed& side) {
    return std::pow(side.variance / variance, 2) / static_cast<double>(side.degrees());
  };
  const auto degrees = static_cast<size_t>(1 / (part(first) + part(second)) + 1e-9);
  change.error = critical_t(chance, degrees) * std::sqrt(variance);
  return change;
}

Change change_in_pairs(const std::vector<double>& before, const std::vector<double>& after,
                       double chance) {
  std::vector<double> differences(before.size());
  std::transform(after.begin(), after.end(), before.begin(), differences.begin(), std::minus());
  const Trimmed pairs(differences);
  return {pairs.mean_of(before), pairs.mean_of(after),
          critical_t(chance, pairs.degrees()) * std::sqrt(pairs.variance)};
}

}  // namespace

double Change::share(double amount) const { return amount == 0 ? 0 : amount / before; }

bool Change::is_beyond_noise() const {
  constexpr double kRounding = 1e-12;
  return error && std::abs(difference()) > *error + kRounding * before;
}

double critical_t(double chance, size_t degrees) {
  thread_local std::map<std::pair<double, size_t>, double> known;
  const auto [entry, added] = known.try_emplace({chance, degrees});
  if (!added) return entry->second;
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < 60; ++step) {
    const double middle = (low + high) / 2;
    (chance_within(middle, degrees) < 1 - chance ? low : high) = middle;
  }
  return entry->second = std::sqrt(static_cast<double>(degrees)) * std::tan(low);
}

// Pairs cancel drift, and without drift they only halve the degrees of freedom. So each way gets
// half of the chance, and the narrower interval is taken.
Change estimate_change(const std::vector<double>& before, const std::vector<double>& after,
                       bool paired, double chance) {
  if (!paired || before.size() < 2) return change_apart(before, after, chance);
  const Change apart = change_apart(before, after, chance / 2);
  const Change in_pairs = change_in_pairs(before, after, chance / 2);
  return in_pairs.error < apart.error ? in_pairs : apart;
}

}  // namespace opstat::client
