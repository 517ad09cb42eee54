#include "client/formats/count_cell.h"

#include <fmt/core.h>

#include <map>

#include "client/formats/numbers.h"

namespace opstat::client {

bool counts_time(const v1::Event& event) {
  return event.generic_name() == "task-clock" || event.generic_name() == "cpu-clock";
}

std::string heading_of(const v1::Event& event) {
  const std::map<std::string_view, const char*> short_names{
      {"task-clock", "CPU"},     {"page-faults", "FAULTS"},          {"cycles", "CYCLES"},
      {"instructions", "INSTR"}, {"cache-references", "CACHE-REFS"}, {"cache-misses", "MISSES"}};
  if (!event.level().empty() && event.name() == event.generic_name())
    return event.level() + "-MISS";
  const auto found = short_names.find(event.name());
  return found == short_names.end() ? event.name() : found->second;
}

TimeUnit TimeUnit::for_longest(double ns) {
  if (ns > 0 && ns < 1e5) return {1e3, "us"};
  return ns >= 1e11 ? TimeUnit{1e9, "s"} : TimeUnit{};
}

std::string TimeUnit::text(double ns) const { return fixed_text(ns / in_ns, 2); }

std::string count_cell(const v1::Event& event, const Sum& sum, uint64_t amount, double per,
                       const TimeUnit& unit) {
  const auto text_of = [&](uint64_t all) {
    const double each = static_cast<double>(all) / per;
    return counts_time(event) ? unit.text(each) : count_text(each);
  };
  std::string text = text_of(amount);
  if (sum.partial_calls && !sum.error) return text.starts_with('<') ? ">0" : ">" + text;
  if (!sum.is_estimate()) return text;
  const uint64_t error = sum.error.value_or(0);
  if (error > 0 && error >= amount) {
    text = text_of(amount + error);
    return text.starts_with('<') ? text : "<" + text;
  }
  if (text.starts_with('<')) return text;
  // The interval is of `self`, and says little of a total that is mostly nested ops'.
  if (error == 0 || 20 * error < amount || amount > 2 * sum.self) return "~" + text;
  return fmt::format("~{}±{:.0f}%", text,
                     100 * static_cast<double>(error) / static_cast<double>(amount));
}

}  // namespace opstat::client
