// Numbers and times as people read them.
#pragma once

#include <cstdint>
#include <string>

namespace opstat::client {

// 0.25, 4120, 310k, 1.4M
std::string count_text(double count);
// 35 ns, 181 ms, 4.1 s
std::string duration_text(double ns);
// 1234.567, with every digit
std::string microseconds_of(uint64_t ns);
// With so many decimals, or "<0.01" for what would else pass for nothing.
std::string fixed_text(double value, int decimals);
// "1 thread", "2 threads"
std::string plural(uint64_t count, std::string_view noun);

// 2026-01-05T10:00:00.000Z
std::string iso_time(int64_t unix_ns);
// 11:00:00, in the local zone
std::string time_of_day(int64_t unix_ns);

}  // namespace opstat::client
