#include "client/model/compare/statistics.h"

#include <cmath>
#include <random>

#include "tests/catch.h"

namespace opstat::client {

TEST_CASE("Critical values of t are those of the published tables") {
  for (const auto& [chance, degrees, t] :
       {std::tuple(0.05, 1U, 12.706), std::tuple(0.05, 2U, 4.303), std::tuple(0.05, 9U, 2.262),
        std::tuple(0.01, 5U, 4.032), std::tuple(0.001, 10U, 4.587), std::tuple(0.001, 120U, 3.373)})
    REQUIRE(std::abs(critical_t(chance, degrees) - t) < 0.001);
}

TEST_CASE("The interval covers the true change, with drift and with spoiled runs") {
  for (const size_t runs : {2U, 5U, 8U, 20U}) {
    for (const bool paired : {false, true}) {
      INFO(runs << " runs, paired " << paired);
      int missed = 0;
      int found = 0;
      for (unsigned seed = 0; seed < 1000; ++seed) {
        std::mt19937 random(seed);
        std::normal_distribution<double> noise(100, 1);
        std::array<std::vector<double>, 2> sides;
        for (size_t run = 0; run < 2 * runs; ++run) {
          const size_t drift = paired ? run / 2 * 3 : 0;
          const size_t spoiled = random() % 30 ? 0 : 50;
          sides[run % 2].push_back(noise(random) +
                                   static_cast<double>(run % 2 * 5 + drift + spoiled));
        }
        const Change change = estimate_change(sides[0], sides[1], paired, 0.05);
        missed += std::abs(change.difference() - 5) > change.error;
        found += change.is_beyond_noise();
      }
      REQUIRE(missed <= 70);
      REQUIRE((runs < 20 || found >= 970));
    }
  }
}

TEST_CASE("One run has no interval, and equal runs have one of nothing") {
  REQUIRE(!estimate_change({1}, {2, 3}, false, 0.05).error);
  REQUIRE(!estimate_change({0.1, 0.1, 0.1}, {0.1, 0.1}, false, 0.05).is_beyond_noise());
  REQUIRE(estimate_change({10, 10}, {11, 11}, true, 0.05).is_beyond_noise());
}

}  // namespace opstat::client
