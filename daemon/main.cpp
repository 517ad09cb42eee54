#include "daemon/daemon.h"
#include "daemon/log.h"
#include "os/command_line.h"

namespace opstat::daemon {
namespace {

constexpr const char* kExamples = R"(Examples:
  sudo systemctl start opstatd               as the service, for every user
  opstatd --dir /tmp/opstat                  as yourself; set OPSTAT_DIR=/tmp/opstat for programs
  opstatd -e cycles,instructions,task-clock  with other events)";

using os::add_choice;

int run(int argc, char** argv) {
  Settings settings;
  settings.dir = "/run/opstat";
  std::string events;
  std::string mode = "sampled";
  std::string scope = "process";
  std::string clock = "auto";
  std::string level = "info";

  CLI::App app("Counts each process that sends opstat markers, and serves the reports.", "opstatd");
  app.footer(kExamples);
  app.add_option("--dir", settings.dir, "Where the sockets go ($OPSTAT_DIR, or /run/opstat)")
      ->type_name("DIR");
  os::add_events(app, events);
  add_choice(app, "--mode", mode, {"sampled", "exact", "off"},
             "off counts only what is run or watched (sampled)");
  os::add_every(app, settings.counting.every);
  os::add_scope(app, scope);
  os::add_number(app, "--flight-recorder", settings.flight_recorder_mb, 0,
                 "Megabytes for the latest calls; 0 is none (32)");
  add_choice(app, "--clock", clock, {"auto", "kernel"},
             "kernel makes markers avoid the CPU's own counter");
  add_choice(app, "--log-level", level, {"debug", "info", "warn", "error"}, "What to log (info)");
  app.add_option("--parent-fd", settings.parent_fd)->group("");
  app.add_option("--broker-fd", settings.broker_fd)->group("");
  if (const char* dir = secure_getenv("OPSTAT_DIR"); dir && *dir) settings.dir = dir;
  if (const auto exit_code = os::parse(app, argc, argv)) return *exit_code;

  log::start(level);
  auto parsed = collectors::parse_events(events);
  if (!parsed) {
    log::error(parsed.error().message);
    return 2;
  }
  settings.counting.events = std::move(*parsed);
  settings.counting.mode = mode == "off"     ? Mode::kOff
                           : mode == "exact" ? Mode::kExact
                                             : Mode::kSampled;
  settings.counting.follow_workers = scope == "process";
  settings.kernel_clock = clock == "kernel";
  const Result<> served = serve(settings);
  if (!served) log::error(served.error().message);
  return served ? 0 : 1;
}

}  // namespace
}  // namespace opstat::daemon

int main(int argc, char** argv) { return opstat::daemon::run(argc, argv); }
