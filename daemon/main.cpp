#include "cli/command_line.h"
#include "daemon/daemon.h"
#include "daemon/loop/log.h"
#include "os/variables.h"

namespace opstat::daemon {
namespace {

constexpr const char* kServiceConfig = "/etc/opstat/opstatd.toml";
constexpr const char* kExamples = R"(Examples:
  sudo systemctl start opstatd               as the service, for every user
  opstatd --dir /tmp/opstat                  as yourself; set OPSTAT_DIR=/tmp/opstat for programs
  opstatd -e cycles,instructions,task-clock  with other events
  opstatd --check --config new.toml          before you put it in place

Options win over the configuration. For /run/opstat that is /etc/opstat/opstatd.toml, if there
is one. SIGHUP reloads it. share/opstat/opstatd.toml explains each key.)";

// What is empty is left to the configuration.
struct Arguments {
  Result<Config> config() const {
    const bool is_absent =
        config_is_optional && access(config_path.c_str(), F_OK) != 0 && errno == ENOENT;
    auto read = config_path.empty() || is_absent ? Config::defaults() : Config::read(config_path);
    if (!read) return read;
    CountingOptions& counting = read->counting;
    const auto parsed = events.empty() ? counting.events : collectors::parse_events(events);
    if (!parsed) return fail(parsed.error());
    counting.events = *parsed;
    if (!mode.empty()) counting.mode = mode_of(mode);
    if (!scope.empty()) counting.follow_workers = scope == "process";
    if (every) counting.every = every;
    if (!clock.empty()) read->fixed.kernel_clock = clock == "kernel";
    if (flight_recorder_mb) read->fixed.flight_recorder_mb = *flight_recorder_mb;
    if (!log_level.empty()) read->log_level = log_level;
    return read;
  }

  std::string config_path;
  bool config_is_optional = false;
  std::string events;
  std::string mode;
  std::string scope;
  uint32_t every = 0;
  std::string clock;
  std::optional<uint32_t> flight_recorder_mb;
  std::string log_level;
};

int run_daemon(int argc, char** argv) {
  Settings settings;
  ControlOptions& front = settings.front;
  Arguments given;
  bool only_check = false;
  front.dir = os::service_folder();

  CLI::App app("Counts each process that sends opstat markers, and serves the reports.", "opstatd");
  app.footer(kExamples);
  app.add_option("--dir", front.dir, "Where the sockets go ($OPSTAT_DIR, or /run/opstat)")
      ->type_name("DIR");
  cli::add_path(app, "--config", given.config_path, "The configuration, in TOML");
  app.add_flag("--check", only_check, "Only check the configuration and the options");
  cli::add_events(app, given.events);
  cli::add_choice(app, "--mode", given.mode, kModeWords,
                  "off counts only what is run or watched (sampled)");
  cli::add_every(app, given.every);
  cli::add_scope(app, given.scope);
  cli::add_number(app, "--flight-recorder", given.flight_recorder_mb, 0,
                  "Megabytes for the latest calls; 0 is none (32)");
  cli::add_choice(app, "--clock", given.clock, {"auto", "kernel"},
                  "kernel makes markers avoid the CPU's own counter");
  cli::add_choice(app, "--log-level", given.log_level, kLogLevels, "What to log (info)");
  app.add_option("--broker", settings.broker_socket,
                 "opstat-broker.socket's; without it, it starts a broker")
      ->type_name("SOCKET");
  cli::add_number(app, "--uid", settings.user, 1,
                  "The user and group to become after starting a broker");
  app.add_option("--parent-fd", front.parent_fd)->group("");
  app.add_option("--broker-fd", settings.broker_fd)->group("");
  if (const auto exit_code = cli::parse(app, argc, argv)) return *exit_code;

  given.config_is_optional = given.config_path.empty() && front.dir == os::kServiceFolder;
  if (given.config_is_optional) given.config_path = kServiceConfig;
  if (!given.config_path.empty()) front.reload = [&] { return given.config(); };
  const auto config = given.config();
  if (only_check) {
    fmt::print(config ? stdout : stderr, "{}\n",
               config ? "The configuration is valid." : config.error().message);
    return config ? 0 : 2;
  }
  log::start();
  if (!config) {
    log::error(config.error().message);
    return 2;
  }
  log::set_level(config->log_level);
  front.config = *config;
  const Result<> served = serve(settings);
  if (!served) log::error(served.error().message);
  return served ? 0 : 1;
}

}  // namespace
}  // namespace opstat::daemon

int main(int argc, char** argv) { return opstat::daemon::run_daemon(argc, argv); }
