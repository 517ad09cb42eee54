#include "collectors/callgrind/options.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <map>

#include "os/cpus.h"
#include "os/text.h"

namespace opstat::collectors {
namespace {

constexpr uint64_t kLineBytes = 64;

struct Cache {
  uint64_t bytes = 0;
  uint64_t ways = 0;
};

// SIZE[/WAYS]. Without ways, it takes the usual number, or more until the sets are a power of two.
Result<Cache> parse_cache(std::string_view text, uint64_t usual_ways) {
  const std::map<std::string_view, int> shifts{{"", 0},   {"k", 10},  {"kb", 10}, {"kib", 10},
                                               {"m", 20}, {"mb", 20}, {"mib", 20}};
  const auto parts = os::split(text, '/');
  const std::string_view size = os::trim(parts[0]);
  const size_t digits = std::min(size.find_first_not_of("0123456789."), size.size());
  double number = 0;
  const auto [end, error] = std::from_chars(size.data(), size.data() + digits, number);
  const bool has_number = error == std::errc() && end == size.data() + digits;
  const auto shift = shifts.find(os::trim(size.substr(digits)));
  const auto ways = parts.size() > 1 ? os::parse_number(os::trim(parts[1])) : usual_ways;
  if (!has_number || shift == shifts.end() || !ways || *ways == 0 || *ways > 64 ||
      parts.size() > 2) {
    return fail(
        "a cache is written SIZE or SIZE/WAYS, such as 32K, 1.25M or 8M/16, with at most "
        "64 ways");
  }
  const double wanted = std::ldexp(number, shift->second);
  if (wanted < 1024 || wanted > 1 << 30) return fail("a cache has from 1K to 1024M");
  const auto bytes = static_cast<uint64_t>(std::llround(wanted));
  for (uint64_t tried = *ways; tried <= (parts.size() > 1 ? *ways : 64); ++tried) {
    const uint64_t set_bytes = tried * kLineBytes;
    if (bytes % set_bytes == 0 && std::has_single_bit(bytes / set_bytes))
      return Cache{bytes, tried};
  }
  return fail("its size, over its ways and a line's 64 bytes, must be a power of two");
}

}  // namespace

std::string caches_in(const std::string& folder) {
  std::map<std::string, std::string> found{{"ll", "8M"}};
  for (const os::CpuCache& cache : os::caches_of_cpu(folder)) {
    const uint64_t lines = cache.bytes / kLineBytes;
    if (lines < 64) continue;
    const uint64_t ways = std::clamp<uint64_t>(cache.ways ? cache.ways : 16, 1, 32);
    const uint64_t sets = std::bit_floor(lines / ways);
    const char* level = !cache.is_first_level ? "ll" : cache.is_for_instructions ? "l1i" : "l1";
    found[level] = fmt::format("{}/{}", lines / sets * sets * kLineBytes, lines / sets);
  }
  std::string caches;
  for (const auto& [level, cache] : found)
    caches += fmt::format("{}{}={}", caches.empty() ? "" : ",", level, cache);
  return caches;
}

Result<std::vector<std::string>> cache_options(std::string_view caches) {
  // Valgrind's own guess may be a whole socket's cache with one way, or on arm64 a fixed 256 KB.
  if (os::trim(caches).empty()) return cache_options(caches_in("/sys/devices/system/cpu/cpu0"));
  // What is not named is fixed too, so that the result is the same on every machine.
  std::map<std::string, Cache> chosen{
      {"I1", {32 << 10, 8}}, {"D1", {32 << 10, 8}}, {"LL", {8 << 20, 16}}};
  const std::map<std::string_view, std::string> levels{{"l1", "D1"}, {"l1d", "D1"}, {"l1i", "I1"},
                                                       {"ll", "LL"}, {"llc", "LL"}, {"l3", "LL"}};
  const std::string lower = os::lower_case(caches);
  for (const std::string_view item : os::split(lower, ',')) {
    const auto sides = os::split(item, '=');
    const auto level = levels.find(os::trim(sides[0]));
    const auto cache = sides.size() != 2 || level == levels.end()
                           ? fail("name l1, l1i or ll, as in l1=32K,ll=8M")
                           : parse_cache(sides[1], chosen[level->second].ways);
    if (!cache) return fail("--cache '{}': {}", os::printable(item), cache.error().message);
    chosen[level->second] = *cache;
  }
  std::vector<std::string> options;
  options.reserve(chosen.size());
  for (const auto& [level, cache] : chosen)
    options.push_back(fmt::format("--{}={},{},{}", level, cache.bytes, cache.ways, kLineBytes));
  return options;
}

std::vector<std::string> callgrind_command(const std::string& folder,
                                           const std::vector<std::string>& cache_options,
                                           bool starts_off) {
  std::string pattern;  // in which % is Valgrind's
  for (const char each : folder) pattern.append(each == '%' ? 2 : 1, each);
  std::vector<std::string> command{
      "valgrind", "--command-line-only=yes", "--tool=callgrind", "--quiet", "--vgdb=no",
      "--trace-children=yes", "--fair-sched=yes", "--cache-sim=yes", "--sigill-diagnostics=yes",
      "--max-threads=4096", starts_off ? "--instr-atstart=no" : "--instr-atstart=yes",
      // Or else Valgrind drops a load whose value is never used.
      "--px-default=allregs-at-each-insn", "--px-file-backed=allregs-at-each-insn",
      "--separate-threads=yes", "--combine-dumps=yes", "--dump-line=no",
      "--callgrind-out-file=" + pattern + "/dumps.%p", "--log-file=" + pattern + "/log.%p"};
  command.insert(command.end(), cache_options.begin(), cache_options.end());
  return command;
}

std::string_view why_valgrind_failed(std::string_view log) {
  const auto has = [&](std::string_view words) { return log.find(words) != log.npos; };
  if (has("debuginfo reader"))
    return "this Valgrind cannot read the program's debug information, such as Clang's DWARF 5; "
           "build with -gdwarf-4, strip the program, or install Valgrind 3.20 or later";
  if (has("threads is too low")) return "the program has over 4,096 threads at once; use fewer";
  return "";
}

}  // namespace opstat::collectors
