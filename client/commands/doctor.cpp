#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/doctor/checks.h"
#include "client/doctor/json.h"
#include "client/render/table/grid.h"

namespace opstat::client {
namespace {

std::string text_of(const std::vector<Check>& checks) {
  constexpr size_t kIndent = 27;
  std::string text;
  for (const Check& each : checks) {
    text += hanging(
        fmt::format("{:8} {}",
                    each.verdict == Check::Verdict::kFault ? "FAULT" : word_of(each.verdict),
                    each.subject),
        each.text, kIndent);
    if (!each.remedy.empty()) text += hanging("", "Remedy: " + each.remedy, kIndent);
  }
  return text;
}

}  // namespace

int doctor_command(const DaemonOptions& options, Format format) {
  const Examination found = examine(options, format == Format::kJson);
  const std::vector<Check> checks = check(found);
  const int printed =
      print_out(format == Format::kJson ? doctor_json(found, checks) : text_of(checks));
  return std::ranges::count(checks, Check::Verdict::kFault, &Check::verdict) ? kFailed : printed;
}

}  // namespace opstat::client
