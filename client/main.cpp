// The command line of `opstat`.
#include "client/commands/commands.h"
#include "client/doctor/self_test.h"
#include "client/launch/adapters.h"
#include "os/command_line.h"

namespace opstat::client {
namespace {

using os::add_choice;
using os::add_number;

constexpr const char* kExamples = R"(Examples:
  opstat run -- python infer.py      count one command; no service is needed
  opstat ps                          what the service is counting
  opstat watch --pid 4121            a report of each second

`opstat COMMAND --help` has each command's options.)";

constexpr const char* kRunExamples = R"(Examples:
  opstat run -- python infer.py
  opstat run --tree --limit 0 -- ./resnet
  opstat run -e cycles,instructions,LLC-load-misses --sort LLC-load-misses -- ./resnet
  opstat run -e topdown -- ./resnet                 or the set cache, tlb or branch
  opstat run --simulate --cache l1=32K,ll=8M -- ./resnet
  opstat run --format json --report counts.json -- ./resnet

The default events are cycles, instructions, cache-references, cache-misses, task-clock and
page-faults. The exit status is the command's, or 125 if opstat itself fails.)";

constexpr const char* kPsExamples = R"(Examples:
  opstat ps
  opstat ps --format json)";

constexpr const char* kWatchExamples = R"(Examples:
  opstat watch
  opstat watch --pid 4121 --interval 5s --by type
  opstat watch --pid 4121 --mode exact -e cache --every 10
  opstat watch --format json --count 10      one report a line)";

constexpr const char* kReportExamples = R"(Examples:
  opstat report
  opstat report --pid 4121 --sort p99 --limit 10
  opstat report --pid 4121 --by thread --filter conv
  opstat report --pid 4121 --by symbol
  opstat report --pid 4121 --op layer4.1.conv2 --by address
  opstat report --format csv > ops.csv)";

constexpr const char* kEventsExamples = R"(Examples:
  opstat events
  opstat run -e cache -- ./resnet      a set that it lists)";

constexpr const char* kEnvExamples = R"text(Examples:
  eval "$(opstat env --export)"           for all that this shell starts
  opstat env --adapter ggml > opstat.env  for a unit's EnvironmentFile=

A list such as PYTHONPATH keeps what it has here. The opstat service does the counting.)text";

constexpr const char* kDoctorExamples = R"(Examples:
  opstat doctor
  opstat doctor --sudo

It also counts a few ops with known answers. The exit status is 1 if it finds a fault.)";

void add_format(CLI::App& command, OutputOptions& output) {
  add_choice(command, "--format", output.format, {"table", "json", "csv"},
             "The report's format (table)");
}

void add_output(CLI::App& command, OutputOptions& output) {
  ViewOptions& view = output.view;
  add_format(command, output);
  command
      .add_option("--sort", view.sort,
                  "An event, or name, calls, wall, cpu, p50, p99, max, ipc, mpki")
      ->type_name("KEY");
  add_choice(command, "--by", view.by,
             {"layer", "op", "type", "shape", "thread", "phase", "symbol", "line", "address"},
             "layer, op, type, shape, thread or phase; or the hot code:\nsymbol, line or address")
      ->type_name("ROWS");
  command.add_flag("--tree", view.tree, "Nest the ops; with --by, list them under each row");
  command
      .add_option("--filter", view.filter, "Only ops with this text or glob in their name or type")
      ->type_name("TEXT");
  command.add_option("--op", view.op, "Only the op of this name; for hot code, all inside it")
      ->type_name("NAME");
  add_number(command, "--limit", view.limit, 0, "At most so many rows; 0 for all (a table has 30)");
  add_choice(command, "--stage", view.stage, {"all", "load", "first", "steady"},
             "Which iterations (a table has the steady ones)");
}

void add_daemon_options(CLI::App& command, DaemonOptions& options) {
  command.add_flag("--private", options.private_daemon,
                   "Start a daemon of its own, even if the service runs");
  command.add_flag("--sudo", options.sudo, "As --private, and open the counters through sudo");
}

void add_counting(CLI::App& command, CountingOptions& options,
                  const std::vector<std::string>& modes, const std::string& help) {
  os::add_events(command, options.events);
  add_choice(command, "--mode", options.mode, modes, help);
  os::add_scope(command, options.scope);
  os::add_every(command, options.every);
}

void add_adapter(CLI::App& command, std::string& list) {
  const auto normalise = [](std::string& given) -> std::string {
    const auto parsed = parse_adapters(given);
    if (parsed) given = *parsed;
    return parsed ? "" : parsed.error().message;
  };
  command
      .add_option("--adapter", list, "none, or of pytorch, ggml, onnxruntime, itt, openmp (auto)")
      ->transform(CLI::Validator(normalise, ""))
      ->type_name("LIST");
}

CLI::App* add_run(CLI::App& app, RunOptions& options, OutputOptions& output) {
  CLI::App& run = *app.add_subcommand("run", "Count a command and its children, and report per op");
  run.footer(kRunExamples);
  run.add_option("COMMAND", options.command, "The command and its arguments, after --")
      ->required()
      ->type_name("");
  run.positionals_at_end();
  add_counting(run, options.counting, {"exact", "sampled", "off"},
               "sampled costs least; off is for a baseline (exact)");
  add_adapter(run, options.adapter);
  add_daemon_options(run, options.daemon);
  CLI::Option* simulate = run.add_flag("--simulate", options.simulate,
                                       "Simulate the caches with Callgrind; needs no PMU");
  run.add_option("--cache", options.cache, "The simulated caches, as l1=32K,ll=8M (this machine's)")
      ->type_name("SIZES")
      ->needs(simulate);
  run.add_option("--report", options.report_file, "Instead of standard error; - is standard output")
      ->type_name("FILE");
  add_output(run, output);
  return &run;
}

int run_main(int argc, char** argv) {
  RunOptions run_options;
  WatchOptions watch_options;
  OutputOptions output;
  uint32_t pid = 0;
  bool exported = false;

  CLI::App app("Hardware counters per op for ML inference.", "opstat");
  app.footer(kExamples);
  app.require_subcommand(0, 1);
  const CLI::App* run = add_run(app, run_options, output);

  CLI::App* ps =
      app.add_subcommand("ps", "List the processes being counted, and recently ended ones");
  add_format(*ps->footer(kPsExamples), output);

  CLI::App* watch = app.add_subcommand("watch", "Stream a report of each interval");
  add_number(*watch->footer(kWatchExamples), "--pid", pid, 1,
             "Only this process, with or without markers, until it ends");
  watch->add_option("--interval", watch_options.interval, "Such as 250ms, 5s or 1m (1s)")
      ->type_name("TIME");
  add_number(*watch, "--count", watch_options.count, 1, "End after so many reports");
  add_counting(*watch, watch_options.counting, {"exact", "sampled"},
               "Like -e, --scope and --every, it holds while this runs");
  add_daemon_options(*watch, watch_options.daemon);
  add_output(*watch, output);

  CLI::App* report = app.add_subcommand("report", "Print the totals so far");
  add_number(*report->footer(kReportExamples), "--pid", pid, 1,
             "Only this process, of those in `opstat ps`");
  add_output(*report, output);

  CLI::App* events = app.add_subcommand("events", "List what this machine can count");
  add_daemon_options(*events->footer(kEventsExamples), run_options.daemon);
  CLI::App* doctor =
      app.add_subcommand("doctor", "Check this machine, and say how to mend what is wrong");
  add_daemon_options(*doctor->footer(kDoctorExamples), run_options.daemon);
  CLI::App* env = app.add_subcommand("env", "Print the variables that give a service the adapters");
  add_adapter(*env->footer(kEnvExamples), run_options.adapter);
  env->add_flag("--export", exported, "As commands for a shell");
  app.add_subcommand("self-test")->group("")->callback(run_self_test);

  if (const auto exit_code = os::parse(app, argc, argv)) return *exit_code;
  if (run->parsed()) return run_command(run_options, output);
  if (ps->parsed()) return ps_command(output);
  if (watch->parsed()) return watch_command(pid, watch_options, output);
  if (report->parsed()) return report_command(pid, output);
  if (events->parsed()) return events_command(run_options.daemon);
  if (doctor->parsed()) return doctor_command(run_options.daemon);
  if (env->parsed()) return env_command(run_options.adapter, exported);
  if (!app.get_subcommands().empty()) return 0;
  fmt::print(stderr, "{}", app.help());
  return kBadUsage;
}

}  // namespace
}  // namespace opstat::client

int main(int argc, char** argv) { return opstat::client::run_main(argc, argv); }
