#include "collectors/events/machine.h"

#include <fmt/format.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <functional>

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::collectors {
namespace {

std::string x86_id(const std::string& root) {
  const std::string text = os::read_file(root + "/proc/cpuinfo").value_or("");
  std::map<std::string_view, std::string_view> fields;
  for (const std::string_view line : os::split(text, '\n')) {
    if (line.empty()) break;  // the first CPU's are enough
    fields[os::trim(line.substr(0, line.find(':')))] = os::trim(line.substr(line.find(':') + 1));
  }
  return fmt::format("{}-{}-{:X}", fields["vendor_id"], fields["cpu family"],
                     os::parse_number(fields["model"]).value_or(0));
}

}  // namespace

Machine Machine::discover(const std::string& root) {
  std::vector<Pmu> pmus = core_pmus(root + std::string(kPmuFolder));
  Machine machine{!pmus.empty(), {}};
  if (pmus.empty()) pmus.push_back({"", "", PERF_TYPE_RAW, {}});
  for (Pmu& pmu : pmus) {
    const auto midr = os::parse_number(
        os::read_file(fmt::format("{}/sys/devices/system/cpu/cpu{}/regs/identification/midr_el1",
                                  root, pmu.cpus.empty() ? 0 : pmu.cpus[0]))
            .value_or(""));
    const std::string id = midr ? fmt::format("{:08x}", *midr) : x86_id(root);
    const Core* core = find_core(id, pmu.name);
    machine.kinds.push_back({std::move(pmu), core, midr.has_value(), id});
  }
  return machine;
}

const Machine& Machine::here() {
  static const Machine kHere = discover("");
  return kHere;
}

std::string Machine::name() const {
  std::vector<std::string> names;
  for (const CoreKind& kind : kinds) {
    const std::string name = kind.core ? kind.core->name : "a core that opstat has no table for";
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, "; "));
}

std::string Machine::model() const {
  std::vector<std::string> ids;
  for (const CoreKind& kind : kinds) {
    if (ids.empty() || ids.back() != kind.id) ids.push_back(kind.id);
  }
  const bool known = std::all_of(kinds.begin(), kinds.end(), std::mem_fn(&CoreKind::core));
  return fmt::format("{} ({})", known ? name() : "CPU", fmt::join(ids, ", "));
}

TopDown Machine::top_down() const {
  for (const CoreKind& kind : kinds) {
    if (kind.core && !kind.core->top_down.formula.empty()) return kind.core->top_down;
  }
  return {"stalls", 1};  // from the generic events
}

}  // namespace opstat::collectors
