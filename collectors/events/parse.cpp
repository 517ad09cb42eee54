#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "collectors/events/event.h"
#include "collectors/events/generic.h"
#include "collectors/events/libpfm.h"
#include "collectors/events/portable.h"
#include "os/procfs.h"
#include "os/text.h"
#include "profile/counts.h"

namespace opstat::collectors {
namespace {

constexpr size_t kLongestList = 4096;
constexpr size_t kLongestName = 64;  // that is searched for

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

struct Modified {
  std::string_view name;
  EventCode::Modes modes = EventCode::Modes::kUser;
};

// Splits off perf's modifiers.
Result<Modified> split_modifiers(std::string_view item) {
  const size_t at = item.find_last_of(":/");
  if (at == std::string_view::npos) return Modified{item};
  const std::string_view modifiers = item.substr(at + 1);
  if (modifiers.empty() || modifiers.find_first_not_of("ukhpPGHIDS") != std::string_view::npos) {
    return Modified{item};
  }
  const std::string_view name = item.substr(0, item[at] == '/' ? at + 1 : at);
  if (modifiers == "u") return Modified{name};
  if (modifiers == "k") return Modified{name, EventCode::Modes::kKernel};
  if (modifiers == "uk" || modifiers == "ku") return Modified{name, EventCode::Modes::kBoth};
  return fail("opstat takes no modifiers but :u, :k and :uk");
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

Result<Event> parse_event(std::string_view item, const Machine& machine);

// PMU/TERMS/ or EVENT/name=LABEL/, where the term name=LABEL renames the event.
Result<Event> parse_pmu_event(std::string_view item, const Machine& machine) {
  const auto parts = os::split(item, '/');
  if (parts.size() != 3 || !parts[2].empty()) return fail("a PMU's event is written PMU/TERMS/");
  Event event{std::string(item), "", {}};
  std::string terms;
  for (const std::string_view term : os::split(parts[1], ',')) {
    if (os::trim(term).starts_with("name=")) {
      event.name = os::trim(term).substr(5);
    } else {
      terms += fmt::format("{}{}", terms.empty() ? "" : ",", term);
    }
  }
  if (terms.empty()) {
    auto named = parse_event(parts[0], machine);
    if (named) named->name = event.name;
    return named;
  }
  for (const CoreKind& kind : machine.kinds) {
    event.codes.emplace_back();
    if (kind.pmu.name != os::lower_case(parts[0])) continue;
    const auto code = kind.pmu.encode(terms);
    if (!code) return fail(code.error());
    event.codes.back() = event.code = *code;
  }
  if (event.code.type == 0) return fail("this machine has no core PMU named '{}'", parts[0]);
  return event;
}

Error unknown_event(std::string_view name, const Machine& machine) {
  std::vector<std::string> names = known_names();
  for (const auto& more :
       {libpfm_names(), os::list_folder(machine.kinds[0].pmu.folder + "/events")}) {
    names.insert(names.end(), more.begin(), more.end());
  }
  const auto nearest = os::nearest(name.substr(0, std::min(name.find(':'), kLongestName)), names);
  return {fmt::format("this CPU has no such event. {}`opstat events` lists them.",
                      nearest ? fmt::format("Did you mean '{}'? ", *nearest) : "")};
}

Result<EventCode> parse_code(std::string_view name, const Machine& machine) {
  if (name.starts_with("mem:")) return parse_breakpoint(name);
  if (name.starts_with('r')) {
    const std::string digits(name.substr(name.starts_with("r0x") ? 3 : 1));
    if (const auto raw = os::parse_number("0x" + digits))
      return EventCode{.type = PERF_TYPE_RAW, .config = *raw};
  }
  for (const CoreKind& kind : machine.kinds) {
    if (machine.has_pmu && kind.pmu.has_event(name)) return kind.pmu.encode(name);
  }
  return ask_libpfm(std::string(name)).map_error([&](const Error& error) {
    return error.code == ENOENT ? unknown_event(name, machine) : error;
  });
}

Result<Event> parse_user_event(std::string_view name, const Machine& machine) {
  if (auto named = find_named_event(name, machine)) return *named;
  if (name.find('/') != std::string_view::npos && !name.starts_with("mem:"))
    return parse_pmu_event(name, machine);
  const auto code = parse_code(name, machine);
  if (!code) return fail(code.error());

  Event event{std::string(name), "", *code};
  for (const CoreKind& kind : machine.kinds) {
    std::optional<EventCode>& own = event.codes.emplace_back(*code);
    if (!machine.hybrid() || !code->is_hardware()) continue;
    // Arm's numbers mean the same on every core, and Intel's do not.
    if (kind.arm && code->type >= PERF_TYPE_RAW) own->type = kind.pmu.type;
    if (own->type != kind.pmu.type) own.reset();
  }
  return event;
}

Result<Event> parse_event(std::string_view item, const Machine& machine) {
  const auto modified = split_modifiers(item);
  if (!modified) return fail(modified.error());
  auto event = parse_user_event(modified->name, machine);
  if (!event || modified->modes == EventCode::Modes::kUser) return event;
  const EventCode& code = event->code;
  if (code.type == PERF_TYPE_BREAKPOINT) return fail("a breakpoint counts user mode only");
  if (code.type == PERF_TYPE_SOFTWARE && code.is_frequent())
    return fail("a clock includes system time, and cannot count one mode");
  if (code.type == PERF_TYPE_SOFTWARE) event->unavailable.reset();
  event->code.modes = modified->modes;
  for (std::optional<EventCode>& own : event->codes) {
    if (own) own->modes = modified->modes;
  }
  if (modified->name.find("name=") == std::string_view::npos)
    event->name += item.substr(modified->name.size());
  event->generic_name.clear();  // so that no ratio mixes it with events of user mode
  return event;
}

std::vector<std::string> with_sets_expanded(const std::vector<std::string>& items,
                                            const Machine& machine) {
  std::vector<std::string> expanded;
  for (const std::string& item : items) {
    const std::vector<std::string> set = find_set(item, machine);
    expanded.insert(expanded.end(), set.begin(), set.end());
    if (set.empty()) expanded.push_back(item);
  }
  return expanded;
}

}  // namespace

Result<std::vector<Event>> parse_events(std::string_view list, const Machine& machine) {
  if (list.size() > kLongestList) return fail("the list of events is over {} bytes", kLongestList);
  std::vector<std::string> items = split_list(os::valid_utf8(list));
  if (items.empty()) items = split_list(kDefaultEvents);

  std::vector<Event> events;
  for (const std::string& item : with_sets_expanded(items, machine)) {
    auto event = parse_event(item, machine);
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

Result<std::vector<Event>> parse_events(std::string_view list) {
  return parse_events(list, Machine::here());
}

std::string canonical_name(std::string_view name) {
  const Modified modified = split_modifiers(os::trim(name)).value_or(Modified{name});
  if (const size_t at = modified.name.rfind("name="); at != std::string_view::npos) {
    const std::string_view label = modified.name.substr(at + 5);
    return os::lower_case(label.substr(0, label.find_first_of(",/")));
  }
  const auto generic = find_generic_event(modified.name);
  const char* modes = modified.modes == EventCode::Modes::kKernel ? ":k"
                      : modified.modes == EventCode::Modes::kBoth ? ":uk"
                                                                  : "";
  return os::lower_case(generic ? std::string_view(generic->generic_name) : modified.name) + modes;
}

}  // namespace opstat::collectors
