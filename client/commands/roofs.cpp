// `opstat roofs`, and the roofs that `opstat explain` runs a command with.
#include "client/roofs/roofs.h"

#include <nlohmann/json.hpp>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/model/numbers.h"
#include "client/render/table/roofs_table.h"
#include "client/roofs/kept.h"
#include "collectors/events/describe.h"

namespace opstat::client {
namespace {

v1::Report this_machine() {
  v1::Report machine;
  collectors::describe_window(os::now_ns(), os::now_ns(), machine);
  return machine;
}

Result<v1::Roofs> measure_and_keep() {
  const v1::Report machine = this_machine();
  Result<v1::Roofs> measured = roofs::measure_roofs();
  if (!measured) return measured;
  measured->set_host(machine.host());
  measured->set_cpu(machine.cpu());
  measured->set_start(iso_time(machine.start_unix_ns()));
  if (const auto kept = roofs::keep(*measured); !kept)
    print_notes({"The limits are not kept: " + kept.error().message});
  return measured;
}

}  // namespace

Result<v1::Roofs> kept_or_new_roofs() {
  const auto kept = roofs::kept_for(this_machine().cpu());
  const auto is_large_enough = [most = roofs::largest_team()](const v1::Roofs::Compute& roof) {
    return roof.threads() >= most;
  };
  if (kept && std::ranges::any_of(kept->compute(), is_large_enough)) return *kept;
  if (isatty(STDERR_FILENO)) print_notes({"Measuring this machine's limits, for a few seconds."});
  return measure_and_keep();
}

int roofs_command(Format format) {
  const auto measured = measure_and_keep();
  if (!measured) return complain(measured.error(), kFailed);
  return print_out(format == Format::kJson ? roofs::json_of(*measured).dump(1, ' ', true) + '\n'
                                           : roofs_tables(*measured).text());
}

}  // namespace opstat::client
