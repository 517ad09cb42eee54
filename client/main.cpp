// The command line of `opstat`.
#include "cli/command_line.h"
#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/connect/container_pids.h"
#include "client/doctor/self_test.h"
#include "client/event_words.h"
#include "client/examples.h"
#include "client/first_word.h"
#include "client/launch/adapters.h"
#include "client/model/view.h"
#include "client/render/table/grid.h"

namespace opstat::client {
namespace {

using cli::add_choice;
using cli::add_number;
using cli::add_path;

// Wraps an option's help, for one that lists the entries of a table.
std::string wrapped_help(const std::string& text) {
  return std::string(os::trim(paragraph(text, kPageWidth - 38)));
}

// An option whose words each stand for a value.
template <typename Value, typename Target>
CLI::Option* add_named(CLI::App& command, const std::string& name, Target& target,
                       const std::vector<std::pair<std::string, Value>>& choices,
                       const std::string& help) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& [word, value] : choices) words.push_back(word);
  const auto given = std::make_shared<std::string>();
  return add_choice(command, name, *given, words, help)
      ->each([given, choices, &target](const std::string& word) {
        target = std::ranges::find(choices, word, &std::pair<std::string, Value>::first)->second;
      });
}

// Has the help list the words, where they are too many to stand beside the option's name.
void list_words_in_help(CLI::Option& option, const char* placeholder) {
  const std::string words = option.get_type_name();
  option.description(wrapped_help(
      fmt::format("{}: {}", option.get_description(), fmt::join(os::split(words, '|'), ", "))));
  option.type_name(placeholder);
}

CLI::Option* add_format(CLI::App& command, Query& query, const std::vector<Format>& formats,
                        const std::string& help = "The report's format (table)") {
  std::vector<std::pair<std::string, Format>> choices;
  choices.reserve(formats.size());
  for (const Format format : formats) choices.emplace_back(name_of(format), format);
  return add_named(command, "--format", query.format, choices, help);
}

void add_any_format(CLI::App& command, Query& query) {
  std::vector<Format> formats;
  formats.reserve(kFormats.size());
  for (const NamedFormat& each : kFormats) formats.push_back(each.format);
  list_words_in_help(*add_format(command, query, formats, "opstat's own or another tool's"),
                     "FORMAT");
}

void add_text_format(CLI::App& command, Query& query) {
  add_format(command, query, {Format::kTable, Format::kMarkdown, Format::kJson, Format::kCsv});
}

CLI::Option* add_breakdown(CLI::App& command, Query& query, bool for_comparing) {
  std::vector<std::pair<std::string, const Breakdown*>> choices;
  for (const Breakdown& by : breakdowns()) {
    if (by.can_be_compared || !for_comparing) choices.emplace_back(by.name, &by);
  }
  return add_named(command, "--by", query.by, choices, "What a row stands for (layer)");
}

void add_row_choice(CLI::App& command, Query& query) {
  command
      .add_option("--filter", query.filter, "Only ops with this text or glob in their name or type")
      ->type_name("TEXT");
  command.add_option("--op", query.op, "Only the op of this name; for hot code, all inside it")
      ->type_name("NAME");
  const bool live = command.get_name() == "top";
  add_number(
      command, "--limit", query.limit, 0,
      live ? "At most so many rows" : "At most so many rows; 0 for all (a table fits a screen)");
  command
      .add_option_function<std::string>(
          "--phase", [&query](const std::string& name) { query.phase = name; },
          "Only this phase, such as prefill, decode or encoder")
      ->type_name("NAME");
  std::vector<std::pair<std::string, v1::Stage>> stages;
  for (const v1::Stage stage : {v1::STAGE_ALL, v1::STAGE_LOAD, v1::STAGE_FIRST, v1::STAGE_STEADY})
    stages.emplace_back(stage_name(stage), stage);
  add_named(command, "--stage", query.stage, stages,
            live ? "Which inferences (all)" : "Which inferences (a table has the steady ones)");
}

void add_view(CLI::App& command, Query& query) {
  const auto take_sort = [&query](const std::string& word) {
    if (!word.empty()) query.sort = SortKey::parse(word);
  };
  command
      .add_option_function<std::string>("--sort", take_sort,
                                        wrapped_help("An event, or " + sort_key_names()))
      ->type_name("KEY");
  list_words_in_help(*add_breakdown(command, query, false), "ROWS");
  CLI::Option* sum_by = add_named<CodeOwner>(command, "--sum-by", query.code_owner,
                                             {{"layer", CodeOwner::kLayer},
                                              {"block", CodeOwner::kBlock},
                                              {"type", CodeOwner::kType},
                                              {"process", CodeOwner::kProcess}},
                                             "What hot code is summed by");
  list_words_in_help(*sum_by, "WHAT");
  command.add_flag("--tree", query.tree, "Nest the ops; with --by, list them under each row");
  add_row_choice(command, query);
}

void add_tail(CLI::App& command, Query& query) {
  const auto check = [](std::string& given) {
    given = os::lower_case(os::trim(given));
    if (given.starts_with('p')) given.erase(0, 1);
    if (given.ends_with('%')) given.pop_back();
    double percent = 0;
    return CLI::detail::lexical_cast(given, percent) && percent >= 75 && percent <= 100
               ? ""
               : "it must be a percentile from 75 to 100, such as 99 or 99.9";
  };
  command.add_option("--tail", query.tail, "Why the calls past this percentile are slow")
      ->transform(CLI::Validator(check, ""))
      ->type_name("PERCENT");
}

void add_daemon_options(CLI::App& command, DaemonOptions& options) {
  command.add_flag("--private", options.private_daemon,
                   "Start a daemon of its own, even if the service runs");
  command.add_flag("--sudo", options.sudo, "As --private, and open the counters through sudo");
}

void add_counting(CLI::App& command, CountingOptions& options,
                  const std::vector<std::string>& modes, const std::string& help) {
  cli::add_events(command, options.events);
  add_choice(command, "--mode", options.mode, modes, help);
  cli::add_scope(command, options.scope);
  cli::add_every(command, options.every);
}

void add_adapter(CLI::App& command, std::string& list) {
  const auto normalise = [](std::string& given) -> std::string {
    const auto parsed = parse_adapters(given);
    if (parsed) given = *parsed;
    return parsed ? "" : parsed.error().message;
  };
  command.add_option("--adapter", list, adapter_help())
      ->transform(CLI::Validator(normalise, ""))
      ->type_name("LIST");
}

void add_bounds(CLI::App& command, Bounds& bounds) {
  add_number(command, "--warmup", bounds.warmup, 0,
             "Leave out the load and the first N inferences");
  add_number(command, "--iterations", bounds.inferences, 1,
             "Count only so many, after the warm-up");
  cli::add_duration(command, "--duration", bounds.duration_ns, "720h",
                    "Count only so long, after the warm-up");
}

void add_launching(CLI::App& command, RunOptions& options) {
  add_bounds(command, options.bounds);
  add_adapter(command, options.adapter);
  add_daemon_options(command, options.daemon);
}

void add_simulation(CLI::App& command, RunOptions& options) {
  CLI::Option* simulate = command.add_flag("--simulate", options.simulate,
                                           "Simulate the caches with Callgrind; needs no PMU");
  command
      .add_option("--cache", options.cache,
                  "The simulated caches, as l1=32K,ll=8M (this machine's)")
      ->type_name("SIZES")
      ->needs(simulate);
}

// Some commands have options that make sense only on this machine.
void add_host(CLI::App& command, Endpoint& remote) {
  const auto check = [](std::string& given) {
    given = os::trim(given);
    return given.empty() || given.find_first_of("/@ ") != std::string::npos
               ? "it must be HOST or HOST:PORT"
               : "";
  };
  CLI::Option* host =
      command.add_option("--host", remote.host, "Another machine's daemon, over TLS (port 7877)")
          ->transform(CLI::Validator(check, ""))
          ->type_name("HOST[:PORT]");
  add_path(command, "--certs", remote.certificates,
           "With ca.pem, cert.pem and key.pem (~/.config/opstat)")
      ->type_name("FOLDER")
      ->needs(host);
  for (const char* local : {"--private", "--sudo", "CAPTURE"}) {
    if (CLI::Option* option = command.get_option_no_throw(local)) host->excludes(option);
  }
}

CLI::App* add_record(CLI::App& app, uint32_t& pid, RecordOptions& options) {
  CLI::App& record = *app.add_subcommand("record", "Capture a window of a running process");
  add_number(*record.footer(kRecordExamples), "--pid", pid, 1,
             "The process, if more than one is being counted");
  add_path(record, "-o,--output", options.output, "The capture; - is standard output")->required();
  add_bounds(record, options.bounds);
  CLI::Option* last = cli::add_duration(record, "--last", options.last_ns, "60s",
                                        "Save the time that has just passed");
  add_counting(record, options.counting, {"exact", "sampled"},
               "Like -e, --scope and --every, it holds while this runs");
  add_daemon_options(record, options.daemon);
  add_host(record, options.daemon.remote);
  for (const char* other : {"--warmup", "--iterations", "--duration", "--events", "--mode",
                            "--scope", "--every", "--private", "--sudo"})
    last->excludes(other);
  return &record;
}

// For the Python package.
CLI::App* add_record_parent(CLI::App& app, RecordOptions& options) {
  CLI::App* record = app.add_subcommand("record-parent")->group("");
  add_counting(*record, options.counting, {"exact", "sampled"}, "As for record");
  return record;
}

void add_pids(CLI::App& command, std::vector<uint32_t>& pids, const std::string& help) {
  const auto take = [&pids](const std::vector<std::string>& lists) {
    for (const std::string& list : lists) {
      // With spaces between, as pidof prints them, or commas.
      std::string words = list;
      std::ranges::replace_if(
          words, [](char c) { return c == ' ' || c == '\n'; }, ',');
      const size_t before = pids.size();
      for (const std::string_view word : os::split(words, ',')) {
        if (!word.empty()) pids.push_back(cli::whole_number("--pid", std::string(word), 1));
      }
      if (pids.size() == before) cli::whole_number("--pid", list, 1);
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--pid", take,
          wrapped_help(help + ". A table sums several, or a pre-fork master's workers"))
      ->allow_extra_args(false)
      ->type_name("N");
}

void add_watching(CLI::App& command, std::vector<uint32_t>& pids, WatchOptions& options) {
  add_pids(command, pids, "Only these processes, with or without markers");
  cli::add_duration(command, "--interval", options.interval_ns, "24h",
                    "Such as 250ms, 5s or 1m (1s)");
  add_number(command, "--count", options.count, 1, "End after so many intervals");
  add_counting(command, options.counting, {"exact", "sampled"},
               "Like -e, --scope and --every, it holds while this runs");
  add_daemon_options(command, options.daemon);
  add_host(command, options.daemon.remote);
}

void add_judging(CLI::App& command, DiffOptions& options, Query& query) {
  command.add_option("--fail-if", options.rules, "Such as 'instructions>+2%' or 'total wall>+5%'")
      ->allow_extra_args(false)
      ->type_name("RULE");
  command.add_flag("--force", options.force, "Apply the rules to runs of other modes or CPUs too");
  command
      .add_option(
          "--metric", options.metric,
          "wall, an event, or a metric such as ipc or gflops\n(the first rule's, or else wall)")
      ->type_name("NAME");
  add_named<bool>(command, "--per", options.per_inference,
                  {{"call", false}, {"inference", true}, {"iteration", true}},
                  "What an op's figures are for (call)");
  add_format(command, query,
             {Format::kTable, Format::kMarkdown, Format::kJson, Format::kCsv, Format::kHtml});
  add_breakdown(command, query, true);
  add_row_choice(command, query);
}

CLI::App* add_diff(CLI::App& app, DiffOptions& options, Query& query) {
  CLI::App& diff = *app.add_subcommand("diff", "Compare captures, op by op");
  add_path(*diff.footer(kDiffExamples), "OLD", options.old_side,
           "A capture, or a folder of several runs'")
      ->required();
  add_path(diff, "NEW", options.new_side, "The same")->required();
  add_judging(diff, options, query);
  return &diff;
}

CLI::App* add_compare(CLI::App& app, DiffOptions& options, RunOptions& run, Query& query) {
  CLI::App& compare = *app.add_subcommand(
      "compare", "Run two commands in turn, and judge each op against the noise");
  add_path(*compare.footer(kCompareExamples), "OLD", options.old_side,
           "A command for sh, in quotes")
      ->required();
  add_path(compare, "NEW", options.new_side, "The same")->required();
  add_number(compare, "--runs", options.runs, 1,
             "Of each (6 to 200, as the noise calls for; simulated, 3)");
  add_judging(compare, options, query);
  add_path(compare, "-o,--output", run.output, "Keep the captures, in its old/ and new/")
      ->type_name("FOLDER");
  add_counting(compare, run.counting, {"exact", "sampled"}, "sampled costs least (exact)");
  add_launching(compare, run);
  add_simulation(compare, run);
  return &compare;
}

CLI::App* add_run(CLI::App& app, RunOptions& options, Query& query) {
  CLI::App& run = *app.add_subcommand("run", "Count a command and its children, and report per op");
  run.footer(kRunExamples);
  run.add_option("COMMAND", options.command, "The command and its arguments, after --")
      ->required()
      ->type_name("");
  run.positionals_at_end();
  add_counting(run, options.counting, {"exact", "sampled", "off"},
               "sampled costs least; off is for a baseline (exact)");
  add_launching(run, options);
  add_simulation(run, options);
  add_path(run, "-o,--output", options.output, "Also write a capture, which has every call");
  add_path(run, "--gpu-capture", options.gpu_capture,
           "RenderDoc's capture of one inference of a Vulkan program:\nthe one after --warmup (the "
           "first steady one)")
      ->excludes("--simulate");
  run.callback([&] { options.has_warmup = run.count("--warmup") > 0; });
  run.add_option("--report", options.report_file, "Instead of standard error; - is standard output")
      ->type_name("FILE");
  add_any_format(run, query);
  add_view(run, query);
  add_tail(run, query);
  return &run;
}

CLI::App* add_report(CLI::App& app, std::string& capture, std::vector<uint32_t>& pids,
                     Endpoint& remote, Query& query) {
  CLI::App* report = app.add_subcommand("report", "Print the totals so far, or a capture's");
  add_path(*report, "CAPTURE", capture, "From `run -o` or `record`; - is standard input");
  add_pids(*report->footer(kReportExamples), pids, "Only these processes, of those in `opstat ps`");
  add_host(*report, remote);
  add_any_format(*report, query);
  add_view(*report, query);
  add_tail(*report, query);
  report->add_flag("--limits", query.compares_limits,
                   "Give JSON and CSV rows their kernels and limits");
  return report;
}

// One word is a capture, unless -- stands before it.
CLI::App* add_explain(CLI::App& app, bool has_dashes, RunOptions& options, std::string& capture,
                      std::vector<uint32_t>& pids, Query& query) {
  CLI::App& explain =
      *app.add_subcommand("explain", "How far each layer is from the limit, and what to try");
  explain.footer(kExplainExamples);
  explain
      .add_option("COMMAND", options.command, "A command and its arguments after --, or a capture")
      ->type_name("");
  add_counting(explain, options.counting, {"exact", "sampled"}, "sampled costs least (exact)");
  add_launching(explain, options);
  add_path(explain, "-o,--output", options.output, "Also write a capture, which has the roofs");
  explain
      .add_option("--report", options.report_file,
                  "Instead of standard error; - is standard output")
      ->type_name("FILE");
  const std::vector<const CLI::Option*> for_command = std::as_const(explain).get_options(
      [](const CLI::Option* option) { return option->nonpositional(); });
  add_pids(explain, pids, "");
  explain.get_option("--pid")->description("Only these running processes");
  add_host(explain, options.daemon.remote);
  add_format(explain, query,
             {Format::kTable, Format::kMarkdown, Format::kJson, Format::kCsv, Format::kHtml});
  add_breakdown(explain, query, true)->description("What a row stands for (block)");
  add_row_choice(explain, query);
  explain.callback([&, has_dashes, for_command] {
    if (!has_dashes && options.command.size() == 1) capture = std::exchange(options.command, {})[0];
    if (explain.count("--host") && explain.count("COMMAND"))
      throw CLI::ValidationError(
          "--host is for running processes, and takes no command or capture");
    if (!options.command.empty() && !pids.empty())
      throw CLI::ValidationError("--pid and a command exclude each other");
    for (const CLI::Option* option : for_command) {
      if (options.command.empty() && option->count())
        throw CLI::ValidationError(option->get_name() + " needs a command, after --");
    }
  });
  return &explain;
}

CLI::App* add_roofs(CLI::App& app, Query& query) {
  CLI::App* roofs =
      app.add_subcommand("roofs", "Measure this machine's limits of arithmetic and memory");
  add_format(*roofs->footer(kRoofsExamples), query, {Format::kTable, Format::kJson});
  return roofs;
}

CLI::App* add_env(CLI::App& app, std::string& adapters, double& overhead_percent, bool& exported) {
  CLI::App* env = app.add_subcommand("env", "Print the variables that give a service the adapters");
  add_adapter(*env->footer(kEnvExamples), adapters);
  cli::add_percent(*env, "--overhead", overhead_percent,
                   "Mark ops in only as many inferences as this allows");
  env->add_flag("--export", exported, "As commands for a shell");
  return env;
}

// Returns the exit code if the program should end here.
std::optional<int> parse_command_line(CLI::App& app, std::span<char*> given) {
  auto known = with_first_word_known(app, with_event_lists_joined(app, given));
  if (!known) return complain(known.error(), kBadUsage);
  std::vector<std::string>& words = *known;
  std::vector<char*> arguments;
  arguments.reserve(words.size());
  for (std::string& word : words) arguments.push_back(word.data());
  return cli::parse(app, static_cast<int>(arguments.size()), arguments.data());
}

bool asks_local_daemons(const DaemonOptions& options) {
  return !options.private_daemon && !options.sudo && !options.remote.is_remote();
}

CLI::App* add_doctor(CLI::App& app, DaemonOptions& daemon, Query& query) {
  CLI::App* doctor =
      app.add_subcommand("doctor", "Check this machine, and say how to mend what is wrong");
  add_daemon_options(*doctor->footer(kDoctorExamples), daemon);
  add_format(*doctor, query, {Format::kTable, Format::kJson},
             "json adds the CPU's details and every known answer (table)");
  return doctor;
}

int run_main(int argc, char** argv) {
  RunOptions run_options;
  WatchOptions watch_options;
  RecordOptions record_options;
  DiffOptions diff_options;
  Query query;
  Endpoint& remote = run_options.daemon.remote;
  std::string capture;
  uint32_t pid = 0;
  std::vector<uint32_t> pids;
  double overhead_percent = 0;
  bool exported = false;

  CLI::App app("Hardware counters per op for ML inference.", "opstat");
  app.footer(kExamples);
  app.require_subcommand(0, 1);
  const CLI::App* run = add_run(app, run_options, query);
  const bool has_dashes = std::count(argv, argv + argc, std::string_view("--")) > 0;
  const CLI::App* explain = add_explain(app, has_dashes, run_options, capture, pids, query);

  CLI::App* ps =
      app.add_subcommand("ps", "List the processes being counted, and recently ended ones");
  add_text_format(*ps->footer(kPsExamples), query);
  add_host(*ps, remote);

  CLI::App* top = app.add_subcommand("top", "The live view");
  add_watching(*top->footer(kTopExamples), pids, watch_options);
  add_view(*top, query);

  CLI::App* watch = app.add_subcommand("watch", "Stream a report of each interval");
  add_watching(*watch->footer(kWatchExamples), pids, watch_options);
  add_text_format(*watch, query);
  add_view(*watch, query);

  const CLI::App* report = add_report(app, capture, pids, remote, query);
  const CLI::App* record = add_record(app, pid, record_options);
  const CLI::App* record_parent = add_record_parent(app, record_options);
  CLI::App* calls = app.add_subcommand("calls", "Print each call of a capture");
  add_path(*calls->footer(kCallsExamples), "CAPTURE", capture, "- is standard input")->required();
  add_format(*calls, query, {Format::kCsv, Format::kJson}, "The lines' format (csv)");
  const CLI::App* diff = add_diff(app, diff_options, query);
  const CLI::App* compare = add_compare(app, diff_options, run_options, query);

  CLI::App* events = app.add_subcommand("events", "List what this machine can count");
  add_daemon_options(*events->footer(kEventsExamples), run_options.daemon);
  add_host(*events, remote);
  const CLI::App* doctor = add_doctor(app, run_options.daemon, query);
  const CLI::App* roofs = add_roofs(app, query);
  const CLI::App* env = add_env(app, run_options.adapter, overhead_percent, exported);
  app.add_subcommand("self-test")->group("")->callback(run_self_test);
  app.add_subcommand("sampled-self-test")->group("")->callback(run_sampled_self_test);

  if (const auto exit_code = parse_command_line(app, {argv, argv + argc})) return *exit_code;
  if (run->parsed()) return run_command(run_options, query);
  if (ps->parsed()) return ps_command(remote, query);
  if (capture.empty() && asks_local_daemons(run_options.daemon) &&
      asks_local_daemons(watch_options.daemon) && asks_local_daemons(record_options.daemon)) {
    std::ranges::transform(pids, pids.begin(), pid_meant_by);
    if (pid) pid = pid_meant_by(pid);
  }
  const ProcessChoice chosen(pids, !is_for_people(query.format));
  if (explain->parsed()) return explain_command(run_options, capture, chosen, query);
  if (top->parsed()) return top_command(chosen, watch_options, query);
  if (watch->parsed()) return watch_command(chosen, watch_options, query);
  if (report->parsed()) return report_command(capture, chosen, remote, query);
  if (record->parsed()) return record_command(pid, record_options);
  if (record_parent->parsed()) return record_parent_command(record_options);
  if (calls->parsed()) return calls_command(capture, query.format);
  if (diff->parsed()) return diff_command(diff_options, query);
  if (compare->parsed()) return compare_command(diff_options, run_options, query);
  if (events->parsed()) return events_command(run_options.daemon);
  if (doctor->parsed()) return doctor_command(run_options.daemon, query.format);
  if (roofs->parsed()) return roofs_command(query.format);
  if (env->parsed()) return env_command(run_options.adapter, overhead_percent, exported);
  if (!app.get_subcommands().empty()) return 0;
  fmt::print(stderr, "{}", app.help());
  return kBadUsage;
}

}  // namespace
}  // namespace opstat::client

int main(int argc, char** argv) { return opstat::client::run_main(argc, argv); }
