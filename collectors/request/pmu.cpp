#include "collectors/request/pmu.h"

#include <algorithm>

#include "os/clock.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::collectors {
namespace {

std::optional<std::string> read_entry(const Pmu& pmu, std::string_view kind,
                                      std::string_view name) {
  if (name.find('/') != std::string_view::npos) return std::nullopt;
  return os::read_file(fmt::format("{}/{}/{}", pmu.folder, kind, os::lower_case(name)));
}

// A format such as "config:0-7,32-35" says which bits of which field take the value.
Result<> set_term(const Pmu& pmu, std::string_view term, EventCode& code) {
  const std::string name = os::lower_case(os::trim(term.substr(0, term.find('='))));
  const bool has_value = term.find('=') != std::string_view::npos;
  auto value = has_value ? os::parse_number(os::trim(term.substr(term.find('=') + 1))) : 1;
  if (!value) return fail("'{}' needs a number", name);

  const std::string format = read_entry(pmu, "format", name).value_or(name + ":0-63");
  const std::string field = format.substr(0, format.find(':'));
  if (field != "config" && field != "config1" && field != "config2") {
    return fail("the PMU {} has no term or event '{}'", pmu.name, name);
  }
  uint64_t& bits = field == "config"    ? code.config
                   : field == "config1" ? code.config1
                                        : code.config2;
  for (const int bit : os::parse_ranges(format.substr(field.size() + 1))) {
    bits = (bits & ~(uint64_t{1} << bit)) | (*value & 1) << bit;
    *value >>= 1;
  }
  if (*value) return fail("the value of '{}' does not fit its bits ({})", name, format);
  return {};
}

}  // namespace

bool Pmu::has_event(std::string_view event) const {
  return read_entry(*this, "events", event).has_value();
}

Result<EventCode> Pmu::encode(std::string_view terms) const {
  EventCode code{.type = type};
  for (const std::string_view given : os::split(terms, ',')) {
    const std::string meant =
        read_entry(*this, "events", os::trim(given)).value_or(std::string(given));
    for (const std::string_view term : os::split(meant, ',')) {
      if (auto set = set_term(*this, term, code); !set) return fail(set.error());
    }
  }
  return code;
}

std::vector<Pmu> core_pmus(std::string_view pmu_folder) {
  std::vector<Pmu> pmus;
  for (const std::string& name : os::list_folder(std::string(pmu_folder))) {
    const std::string folder = fmt::format("{}/{}", pmu_folder, name);
    const auto type = os::parse_number(os::read_file(folder + "/type").value_or(""));
    const auto cpus = os::read_file(folder + "/cpus");
    if (type && (name == "cpu" || cpus)) {
      pmus.push_back(
          {name, folder, static_cast<uint32_t>(*type), os::parse_ranges(cpus.value_or(""))});
    }
  }
  std::sort(pmus.begin(), pmus.end(), [](const Pmu& a, const Pmu& b) { return a.type < b.type; });
  return pmus;
}

double allowed_sample_rate() {
  static double rate = 0;
  static uint64_t read_ns = 0;
  if (const uint64_t now = os::now_ns(); rate == 0 || now > read_ns + os::kSecond) {
    const auto text = os::read_file("/proc/sys/kernel/perf_event_max_sample_rate");
    rate = static_cast<double>(os::parse_number(text.value_or("")).value_or(100'000));
    read_ns = now;
  }
  return rate;
}

}  // namespace opstat::collectors
