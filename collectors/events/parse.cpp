#include <linux/hw_breakpoint.h>
#include <perfmon/pfmlib_perf_event.h>

#include <algorithm>

#include "collectors/events/event.h"
#include "collectors/events/generic.h"
#include "collectors/events/pmu.h"
#include "os/text.h"
#include "profile/counts.h"

namespace opstat::collectors {
namespace {

constexpr size_t kLongestList = 4096;

// At commas, but not at those between the slashes of pmu/terms/.
std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> items;
  bool in_terms = false;
  for (const std::string_view part : os::split(list, ',')) {
    if (in_terms) {
      items.back() += fmt::format(",{}", part);
    } else {
      items.emplace_back(os::trim(part));
    }
    const std::string& item = items.back();
    in_terms = !item.starts_with("mem:") && std::count(item.begin(), item.end(), '/') == 1;
  }
  std::erase(items, "");
  return items;
}

// Returns the event without perf's modifiers, of which only "u" can be honoured.
Result<std::string_view> without_modifiers(std::string_view item) {
  const size_t at = item.find_last_of(":/");
  if (at == std::string_view::npos) return item;
  const std::string_view modifiers = item.substr(at + 1);
  if (modifiers.empty() || modifiers.find_first_not_of("ukhpPGHIDS") != std::string_view::npos) {
    return item;
  }
  if (modifiers != "u") return fail("opstat counts user mode only, and takes no modifier but :u");
  return item.substr(0, item[at] == '/' ? at + 1 : at);
}

// mem:ADDRESS[/LENGTH][:ACCESS]
Result<EventCode> parse_breakpoint(std::string_view item) {
  const auto parts = os::split(item, ':');
  const auto place = os::split(parts[1], '/');
  const std::string_view access = parts.size() > 2 ? parts[2] : "rw";
  const bool executes = access == "x";
  const auto address = os::parse_number(place[0]);
  const auto length = place.size() > 1 ? os::parse_number(place[1]) : executes ? sizeof(long) : 4;
  if (!address || !length || !(executes || access == "r" || access == "w" || access == "rw")) {
    return fail("a breakpoint is written mem:ADDRESS[/LENGTH][:r|w|rw|x]");
  }
  uint32_t type = executes ? HW_BREAKPOINT_X : HW_BREAKPOINT_EMPTY;
  if (access.starts_with('r')) type |= HW_BREAKPOINT_R;
  if (access.ends_with('w')) type |= HW_BREAKPOINT_W;
  return EventCode{PERF_TYPE_BREAKPOINT, type, 0, *address, *length};
}

// PMU/TERMS/, where the term name=LABEL renames the event.
Result<Event> parse_pmu_event(std::string_view item, const std::vector<Pmu>& pmus) {
  const auto parts = os::split(item, '/');
  if (parts.size() != 3 || !parts[2].empty()) return fail("a PMU's event is written PMU/TERMS/");
  Event event{std::string(item), "", {}, ""};
  std::string terms;
  for (const std::string_view term : os::split(parts[1], ',')) {
    if (os::trim(term).starts_with("name=")) {
      event.name = os::trim(term).substr(5);
    } else {
      terms += fmt::format("{}{}", terms.empty() ? "" : ",", term);
    }
  }
  if (auto generic = find_generic_event(parts[0]); generic && terms.empty()) {
    generic->name = event.name;
    return *generic;
  }
  const auto pmu = std::find_if(pmus.begin(), pmus.end(), [&](const Pmu& each) {
    return each.name == os::lower_case(parts[0]);
  });
  if (pmu == pmus.end()) return fail("this machine has no core PMU named '{}'", parts[0]);
  auto code = pmu->encode(terms);
  if (!code) return fail(code.error());
  event.code = *code;
  return event;
}

Result<EventCode> ask_libpfm(const std::string& name) {
  static const int kStarted = pfm_initialize();
  perf_event_attr attr{};
  attr.size = sizeof attr;
  pfm_perf_encode_arg_t argument{};
  argument.attr = &attr;
  argument.size = sizeof argument;
  const int status =
      kStarted != PFM_SUCCESS
          ? PFM_ERR_NOTFOUND
          : pfm_get_os_event_encoding(name.c_str(), PFM_PLM3, PFM_OS_PERF_EVENT, &argument);
  if (status == PFM_ERR_NOTFOUND) {
    return fail("neither perf nor libpfm4 has such an event on this CPU; `perf list` names them");
  }
  if (status != PFM_SUCCESS) return fail("libpfm4 says: {}", pfm_strerror(status));
  if (!attr.exclude_kernel && attr.type != PERF_TYPE_SOFTWARE) {
    return fail("opstat counts user mode only");
  }
  return EventCode{attr.type, 0, attr.config, attr.config1, attr.config2};
}

Result<EventCode> parse_code(std::string_view name, const std::vector<Pmu>& pmus) {
  if (name.starts_with("mem:")) return parse_breakpoint(name);
  if (name.starts_with('r')) {
    const std::string digits(name.substr(name.starts_with("r0x") ? 3 : 1));
    if (const auto raw = os::parse_number("0x" + digits)) {
      return EventCode{.type = PERF_TYPE_RAW, .config = *raw};
    }
  }
  for (const Pmu& pmu : pmus) {
    if (pmu.has_event(name)) return pmu.encode(name);
  }
  return ask_libpfm(std::string(name));
}

Result<Event> parse_event(std::string_view item, const std::vector<Pmu>& pmus) {
  const auto name = without_modifiers(item);
  if (!name) return fail(name.error());
  if (auto generic = find_generic_event(*name)) return *generic;
  if (name->find('/') != std::string_view::npos && !name->starts_with("mem:")) {
    return parse_pmu_event(*name, pmus);
  }
  const auto code = parse_code(*name, pmus);
  if (!code) return fail(code.error());
  return Event{std::string(*name), "", *code, ""};
}

}  // namespace

Result<std::vector<Event>> parse_events(std::string_view list, std::string_view pmu_folder) {
  if (list.size() > kLongestList) return fail("the list of events is over {} bytes", kLongestList);
  std::vector<std::string> items = split_list(os::valid_utf8(list));
  if (items.empty()) items = split_list(kDefaultEvents);

  const std::vector<Pmu> pmus = core_pmus(pmu_folder);
  std::vector<Event> events;
  for (const std::string& item : items) {
    auto event = parse_event(item, pmus);
    if (!event) return fail("cannot count '{}': {}", os::printable(item), event.error().message);
    const auto same = std::find_if(events.begin(), events.end(),
                                   [&](const Event& each) { return each.name == event->name; });
    if (same == events.end()) {
      events.push_back(std::move(*event));
    } else if (same->code != event->code) {
      return fail("two different events are named '{}'", os::printable(event->name));
    }
    if (events.size() > profile::kMaxEvents) {
      return fail("at most {} events can be counted at once", profile::kMaxEvents);
    }
  }
  return events;
}

}  // namespace opstat::collectors
