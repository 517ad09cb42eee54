#include "client/launch/adapters.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "adapters/registry.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using adapters::Adapter;

// Without the hooks, which only the preloaded library defines.
constexpr auto kKnownAdapters = [] {
  auto all = adapters::kAdapters;
  for (Adapter& adapter : all) adapter.hook = nullptr;
  return all;
}();

const Adapter* adapter_called(std::string_view name) {
  for (const Adapter& adapter : kKnownAdapters) {
    const auto others = os::split(adapter.other_names, ',');
    if (name == adapter.name || (!name.empty() && std::count(others.begin(), others.end(), name)))
      return &adapter;
  }
  return nullptr;
}

// As "a, b and c".
std::string list_adapters(bool with_runtimes) {
  std::string list;
  for (const Adapter& adapter : kKnownAdapters) {
    if (!list.empty()) list += &adapter == &kKnownAdapters.back() ? " and " : ", ";
    list += adapter.name;
    if (with_runtimes && !adapter.runtimes.empty())
      list += fmt::format(" (for {})", adapter.runtimes);
  }
  return list;
}

}  // namespace

std::string adapter_help() {
  constexpr size_t kColumns = 60;
  std::string help = fmt::format("none, or of {} (auto)", list_adapters(false));
  for (size_t line = 0; help.size() - line > kColumns; ++line) {
    line = help.rfind(' ', line + kColumns);
    help[line] = '\n';
  }
  return help;
}

Result<std::string> parse_adapters(std::string_view typed) {
  const std::string lower = os::lower_case(os::trim(typed));
  if (lower == "auto" || lower == "none") return lower;
  std::set<std::string_view> chosen;
  for (const Adapter& adapter : kKnownAdapters) {
    if (adapter.always_chosen) chosen.insert(adapter.name);
  }
  for (const std::string_view item : os::split(lower, ',')) {
    const Adapter* adapter = adapter_called(os::trim(item));
    if (!adapter) {
      return fail("'{}' is no adapter: choose auto or none, or list some of {}",
                  os::printable(os::trim(item)), list_adapters(true));
    }
    chosen.insert(adapter->name);
  }
  return fmt::format("{}", fmt::join(chosen, ","));
}

bool has_adapter(const std::string& parsed, std::string_view name) {
  return parsed == "auto" || parsed.find(name) != std::string::npos;
}

Result<> add_adapters(Environment& environment, const std::string& parsed) {
  // They may be preloaded already, by `opstat env` or by a run around this one.
  if (parsed != "none" || environment.get("OPSTAT_ADAPTERS"))
    environment.set("OPSTAT_ADAPTERS", parsed);
  if (parsed == "none") return {};
  const auto any_chosen = [&](bool Adapter::*uses) {
    return std::any_of(kKnownAdapters.begin(), kKnownAdapters.end(), [&](const Adapter& adapter) {
      return adapter.*uses && has_adapter(parsed, adapter.name);
    });
  };
  if (any_chosen(&Adapter::uses_python)) {
    const auto folder = installed_file("python");
    if (!folder) return fail(folder.error());
    environment.prepend("PYTHONPATH", *folder);  // so that its sitecustomize is the first
  }
  // ITT has one collector. Another that the user has chosen, such as VTune's, stays.
  const std::string collector = environment.get("INTEL_LIBITTNOTIFY64").value_or("");
  const auto ours = installed_file("libopstat-adapters.so");
  if (ours && any_chosen(&Adapter::uses_itt) &&
      (collector.empty() || parsed != "auto" || collector == *ours)) {
    environment.set("INTEL_LIBITTNOTIFY64", *ours);
    environment.set("ONEDNN_ITT_TASK_LEVEL", "1");  // or each worker's part would pass for a call
  }
  return environment.preload("adapters");
}

}  // namespace opstat::client
