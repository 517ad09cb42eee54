#include "client/render/table/count_cell.h"

#include <map>

#include "client/model/numbers.h"
#include "client/model/quantity_text.h"

namespace opstat::client {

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

std::string count_cell(const v1::Event& event, const Quantity& count, double per,
                       const TimeUnit& unit) {
  return marked_text(count, [&](double all) {
    return counts_time(event) ? unit.text(all / per) : count_text(all / per);
  });
}

}  // namespace opstat::client
