// `opstat run --simulate`: no daemon, but the same attribution and the same report.
#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "client/capture/capture.h"
#include "client/capture/progress.h"
#include "client/launch/adapters.h"
#include "client/launch/child.h"
#include "client/launch/counted_run.h"
#include "client/launch/simulation_progress.h"
#include "collectors/callgrind/options.h"
#include "collectors/callgrind/replay.h"
#include "collectors/events/describe.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "os/temp_folder.h"
#include "os/text.h"
#include "profile/capture/recorder.h"
#include "profile/report/profile.h"

namespace opstat::client {
namespace {

using collectors::CallgrindReplay;

struct Simulation {
  std::string folder;
  std::vector<collectors::Event> events;
  profile::EventLayout layout;
  bool follow_workers = true;
  profile::Bounds bounds{};
  bool has_window = false;
  uint32_t root = 0;  // the command's pid
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
};

std::optional<profile::Session> open_session(const std::string& path, profile::Names& names) {
  const os::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 ||
      static_cast<size_t>(status.st_size) < profile::Session::kBytes)
    return std::nullopt;
  auto memory = os::Mapping::create(file.get(), profile::Session::kBytes, false);
  if (!memory) return std::nullopt;
  return profile::Session(std::move(*memory), names);
}

void describe_events(const Simulation& simulation, const CallgrindReplay& replay,
                     v1::Process& out) {
  for (const collectors::Event& event : simulation.events) {
    v1::Event& described = *out.add_events();
    collectors::describe_event(event, described);
    described.set_source(v1::Event::SOURCE_SIMULATED);
    const auto cache = replay.caches().find(event.level == "L1D" ? "D1" : event.level);
    const char* access = event.generic_name.ends_with("load-misses")    ? "load "
                         : event.generic_name.ends_with("store-misses") ? "store "
                                                                        : "";
    described.set_meaning(cache == replay.caches().end()
                              ? event.meaning
                              : fmt::format("simulated {} {}misses ({})",
                                            event.level == "LL" ? "last-level" : "L1D", access,
                                            cache->second));
  }
  add_caveat(out, profile::Caveat::Kind::kSimulated);
}

v1::Process describe_process(const Simulation& simulation, const CallgrindReplay& replay,
                             uint32_t pid, bool has_markers, const std::set<uint32_t>& marking) {
  v1::Process out;
  out.set_id(fmt::format("{}-simulated", pid));
  out.set_pid(pid);
  out.set_uid(geteuid());
  out.set_command(replay.command());
  out.set_mode(v1::MODE_SIMULATED);
  out.set_scope(simulation.follow_workers ? v1::SCOPE_PROCESS : v1::SCOPE_THREAD);
  out.set_has_markers(has_markers);
  out.set_thread_count(replay.threads());
  for (uint32_t tid = 1; tid <= replay.threads(); ++tid) {
    v1::Thread& thread = *out.add_threads();
    thread.set_tid(tid);
    thread.set_name(replay.command());
    thread.set_marks(marking.contains(tid));
  }
  describe_events(simulation, replay, out);
  const bool is_hooked =
      access(fmt::format("{}/hooked.{}", simulation.folder, pid).c_str(), F_OK) == 0;
  if (!has_markers && !is_hooked && pid == simulation.root)
    add_caveat(out, profile::Caveat::Kind::kStaticProgram);
  return out;
}

// Returns whether it has come to the window, if there is one.
Result<bool> record_process(const Simulation& simulation, uint32_t number, uint32_t pid,
                            Capture& capture) {
  constexpr profile::ViewerId kRecorder = 1;
  profile::Profile profile(simulation.layout, simulation.follow_workers, simulation.start_ns);
  auto session =
      open_session(fmt::format("{}/session.{}", simulation.folder, pid), profile.names());
  if (auto read = session ? session->read_catalog() : true; !read) return fail(read.error());
  const auto backlog = std::make_shared<profile::Backlog>();
  profile::Recorder recorder(
      {number, simulation.layout.count, simulation.start_ns, simulation.bounds}, profile.names(),
      backlog);
  profile.add_viewer(kRecorder, recorder.sink());
  std::set<uint32_t> marking;
  const auto on_marking_thread = [&](uint32_t tid) {
    marking.insert(tid);
    profile.expect_markers(tid);
  };
  std::function<void(bool)> write;
  Progress progress;
  CallgrindReplay replay(
      simulation.events, simulation.start_ns,
      {profile.timeline(), session ? &*session : nullptr, on_marking_thread, [&](uint64_t time) {
         profile.advance(time);
         progress.show(fmt::format("Adding up the simulated counts: {} s",
                                   (os::now_ns() - simulation.end_ns) / os::kSecond));
         if (backlog->bytes > 0) write(false);
       }});
  write = [&](bool last) {
    profile::Records records;
    v1::Process process = describe_process(simulation, replay, pid, session.has_value(), marking);
    profile::ReportContext context;
    profile.close(profile::kWholeLife, context, process);
    context.balanced = false;
    recorder.write_state(process, context, records);
    recorder.write_calls(last, records);
    context.balanced = true;
    context.end_ns = simulation.end_ns;
    if (last) recorder.write_state(process, context, records);
    for (const std::string& record : records) capture.add(record);
  };
  if (auto read = replay.read(fmt::format("{}/dumps.{}", simulation.folder, pid)); !read)
    return fail(read.error());
  if (replay.threads() == 0) return fail("Callgrind wrote no counts");
  if (simulation.has_window && replay.inferences() <= simulation.bounds.warmup) return false;
  profile.finish();
  write(true);
  return true;
}

Result<> record_all(const Simulation& simulation, bool has_failed, Capture& capture) {
  const uint32_t root = simulation.root;
  const auto log = os::read_file(fmt::format("{}/log.{}", simulation.folder, root));
  if (!log) return fail("the command did not start under Valgrind");
  if (const std::string_view why = collectors::why_valgrind_failed(*log); !why.empty())
    return fail("{}", why);
  v1::Report machine;
  collectors::describe_window(simulation.start_ns, simulation.start_ns, machine);
  capture.add(profile::start_record(machine, simulation.start_ns));
  std::set<uint32_t> children;
  for (const std::string& name : os::list_folder(simulation.folder)) {
    // Only a process with markers can come to a window.
    if (name.starts_with(simulation.has_window ? "session." : "dumps.")) {
      children.insert(
          static_cast<uint32_t>(os::parse_number(name.substr(name.find('.') + 1)).value_or(root)));
    }
  }
  uint32_t number = 0;
  if (!simulation.has_window) {
    children.erase(root);
    if (const auto added = record_process(simulation, number++, root, capture); !added)
      return fail("{}{}{}", added.error().message, log->empty() ? "" : ":\n", *log);
  }
  std::vector<profile::Caveat> caveats;
  bool has_counts = !simulation.has_window;
  for (const uint32_t pid : children) {
    const Result<bool> added = record_process(simulation, number++, pid, capture);
    has_counts = has_counts || added.value_or(false);
    if (!added.value_or(false)) capture.add(profile::forgotten_record(number - 1));
    if (!added) caveats.emplace_back(profile::Caveat::Kind::kChildNotSimulated, pid);
  }
  if (!has_counts) {
    return fail(
        "nothing was simulated, because the program marked no inference after the {} of --warmup; "
        "without that option it is simulated from its start{}{}",
        simulation.bounds.warmup, log->empty() ? "" : ":\n", *log);
  }
  // Valgrind's own complaints explain most deaths under it, such as one by an AVX-512 instruction.
  if (has_failed && log->find("unhandled instruction") != std::string::npos) {
    caveats.emplace_back(profile::Caveat::Kind::kUnknownInstruction);
  }
  capture.add(profile::end_record(caveats));
  return {};
}

RunOutcome simulate_in(Simulation& simulation, const RunOptions& options, Capture& capture) {
  Environment environment;
  environment.use_daemon(simulation.folder);  // where no daemon is
  environment.set("OPSTAT_SIMULATION", simulation.folder);
  // A pool that spins would hold up the one thread that Valgrind runs, and count for it.
  environment.set("OMP_WAIT_POLICY", "passive");
  const auto page = share_progress(simulation.folder, simulation.bounds);
  if (!page) return {fail(page.error()), {}};
  const auto& progress = page->header<adapters::SimulationProgress>();
  simulation.has_window = progress.has_window;
  auto child = collectors::cache_options(options.cache).and_then([&](const auto& caches) {
    std::vector<std::string> command =
        collectors::callgrind_command(simulation.folder, caches, simulation.has_window);
    command.insert(command.end(), options.command.begin(), options.command.end());
    return environment.preload("callgrind")
        .and_then([&] { return add_adapters(environment, options.adapter); })
        .and_then([&] { return Child::fork_held(command, environment.entries()); });
  });
  if (!child) return {fail(child.error()), {}};
  simulation.start_ns = os::now_ns();
  simulation.root = static_cast<uint32_t>(child->pid());
  std::jthread showing = show_progress(progress);
  const Result<int> status = child->run();
  showing = {};
  simulation.end_ns = os::now_ns();
  if (!status)
    return {fail("--simulate needs Valgrind ({}); install the package valgrind",
                 status.error().message),
            {}};
  return {record_all(simulation, *status != 0, capture).map([] { return v1::Report(); }), status};
}

}  // namespace

RunOutcome simulate_command(const RunOptions& options, Capture& capture) {
  auto events = collectors::parse_events(options.counting.events);
  if (!events) return {fail(events.error()), {}};
  const auto folder = os::TempFolder::make();
  if (!folder) return {fail(folder.error()), {}};
  Simulation simulation{folder->path(), std::move(*events), {}};
  simulation.layout = CallgrindReplay::plan(simulation.events);
  simulation.follow_workers = options.counting.scope != "thread";
  simulation.bounds = {options.bounds.warmup, options.bounds.inferences};
  return simulate_in(simulation, options, capture);
}

}  // namespace opstat::client
