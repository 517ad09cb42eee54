#include "client/model/numbers.h"

#include <fmt/chrono.h>

#include <cmath>

namespace opstat::client {

std::string microseconds_of(uint64_t ns) { return fmt::format("{}.{:03}", ns / 1000, ns % 1000); }

std::string fixed_text(double value, int decimals) {
  const double step = std::pow(10, -decimals);
  if (value > 0 && value < step / 2) return fmt::format("<{:.{}f}", step, decimals);
  return fmt::format("{:.{}f}", value, decimals);
}

std::string count_text(double count) {
  if (count < 99'999.5)
    return fixed_text(count, count == std::floor(count) || count >= 100 ? 0 : count < 1 ? 2 : 1);
  for (const char unit : {'k', 'M', 'G', 'T', 'P'}) {
    count /= 1000;
    if (count < 999.5) return fixed_text(count, count < 99.95 ? 1 : 0) + unit;
  }
  return fixed_text(count / 1000, 1) + 'E';
}

std::string duration_text(double ns) {
  if (ns < 999.5) return fixed_text(ns, 0) + " ns";
  for (const char* unit : {" us", " ms"}) {
    ns /= 1000;
    if (ns < 999.5) return fixed_text(ns, ns < 99.95 ? 1 : 0) + unit;
  }
  return fixed_text(ns / 1000, ns < 99'950 ? 1 : 0) + " s";
}

std::string plural(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string iso_time(int64_t unix_ns) {
  const time_t seconds = unix_ns / 1'000'000'000;
  tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", parts, unix_ns / 1'000'000 % 1000);
}

std::string time_of_day(int64_t unix_ns) {
  const time_t seconds = unix_ns / 1'000'000'000;
  tm parts{};
  localtime_r(&seconds, &parts);
  return fmt::format("{:%H:%M:%S}", parts);
}

}  // namespace opstat::client
