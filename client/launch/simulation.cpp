// `opstat run --simulate`: no daemon, but the same attribution and the same report.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <filesystem>
#include <set>

#include "client/launch/adapters.h"
#include "client/launch/child.h"
#include "client/launch/counted_run.h"
#include "collectors/callgrind/options.h"
#include "collectors/callgrind/replay.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "os/text.h"
#include "profile/profile.h"

namespace opstat::client {
namespace {

using collectors::CallgrindReplay;

struct Simulation {
  std::string folder;
  std::vector<collectors::Event> events;
  profile::EventLayout layout;
  bool follow_workers = true;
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
    described.set_name(event.name);
    described.set_generic_name(event.generic_name);
    described.set_source(v1::Event::SOURCE_SIMULATED);
    described.set_available(event.unavailable.empty());
    described.set_reason(event.unavailable);
    described.set_level(event.level);
    const auto cache = replay.caches().find(event.level == "L1D" ? "D1" : event.level);
    described.set_meaning(cache == replay.caches().end()
                              ? event.meaning
                              : fmt::format("simulated {} misses ({})",
                                            event.level == "LL" ? "last-level" : "L1D",
                                            cache->second));
  }
  out.add_notes(
      "Simulated by Callgrind, which has two levels of cache, no prefetcher, and runs one thread "
      "at a time.");
}

Result<> add_process(const Simulation& simulation, uint32_t pid, v1::Process& out) {
  profile::Profile profile(simulation.layout, simulation.follow_workers, simulation.start_ns);
  auto session =
      open_session(fmt::format("{}/session.{}", simulation.folder, pid), profile.names());
  if (auto read = session ? session->read_catalog() : Result<>(); !read) return read;
  std::set<uint32_t> marking;
  const auto on_marking_thread = [&](uint32_t tid) {
    marking.insert(tid);
    profile.expect_markers(tid);
  };
  CallgrindReplay replay(simulation.events, simulation.start_ns,
                         {profile.timeline(), session ? &*session : nullptr, on_marking_thread,
                          [&](uint64_t time) { profile.advance(time); }});
  if (auto read = replay.read(fmt::format("{}/dumps.{}", simulation.folder, pid)); !read)
    return read;
  if (replay.threads() == 0) return fail("Callgrind wrote no counts");
  profile.finish();

  out.set_id(fmt::format("{}-simulated", pid));
  out.set_pid(pid);
  out.set_uid(geteuid());
  out.set_command(replay.command());
  out.set_mode(v1::MODE_SIMULATED);
  out.set_scope(simulation.follow_workers ? v1::SCOPE_PROCESS : v1::SCOPE_THREAD);
  out.set_has_markers(session.has_value());
  out.set_thread_count(replay.threads());
  for (uint32_t tid = 1; tid <= replay.threads(); ++tid) {
    v1::Thread& thread = *out.add_threads();
    thread.set_tid(tid);
    thread.set_name(replay.command());
    thread.set_marks(marking.contains(tid));
  }
  describe_events(simulation, replay, out);
  if (!session) out.add_notes("The markers of a statically linked program cannot be simulated.");
  profile::Closing closing;
  closing.end_ns = simulation.end_ns;
  closing.available = simulation.layout.group;
  closing.simulated = true;
  profile.report(profile::kWholeLife, closing, out);
  return {};
}

Result<v1::Report> make_report(const Simulation& simulation, uint32_t root) {
  v1::Report report;
  utsname host{};
  uname(&host);
  report.set_host(os::valid_utf8(host.nodename));
  report.set_duration_ns(simulation.end_ns - simulation.start_ns);
  report.set_start_unix_ns(static_cast<int64_t>(os::now_ns(CLOCK_REALTIME) - report.duration_ns()));
  if (access(fmt::format("{}/log.{}", simulation.folder, root).c_str(), F_OK) != 0)
    return fail("the command did not start under Valgrind");
  if (const auto added = add_process(simulation, root, *report.add_processes()); !added) {
    const std::string log =
        os::read_file(fmt::format("{}/log.{}", simulation.folder, root)).value_or("");
    return fail("{}{}{}", added.error().message, log.empty() ? "" : ":\n", log);
  }
  std::set<uint32_t> children;
  for (const std::string& name : os::list_folder(simulation.folder)) {
    if (name.starts_with("dumps."))
      children.insert(static_cast<uint32_t>(os::parse_number(name.substr(6)).value_or(root)));
  }
  children.erase(root);
  for (const uint32_t pid : children) {
    if (add_process(simulation, pid, *report.add_processes())) continue;
    report.mutable_processes()->RemoveLast();
    report.mutable_processes(0)->add_notes(
        fmt::format("Its child {} was killed or still runs, and has no counts.", pid));
  }
  // Valgrind's own complaints explain most deaths under it, such as one by an AVX-512 instruction.
  if (os::read_file(fmt::format("{}/log.{}", simulation.folder, root))
          .value_or("")
          .find("unhandled instruction") != std::string::npos) {
    report.mutable_processes(0)->add_notes(
        "Valgrind met an instruction that it does not know; build the program without AVX-512 or "
        "SVE.");
  }
  return report;
}

Outcome simulate_in(Simulation& simulation, const RunOptions& options) {
  Environment environment;
  environment.use_daemon(simulation.folder);  // where no daemon is
  environment.set("OPSTAT_SIMULATION", simulation.folder);
  // A pool that spins would hold up the one thread that Valgrind runs, and count for it.
  environment.set("OMP_WAIT_POLICY", "passive");
  auto child = collectors::cache_options(options.cache).and_then([&](const auto& caches) {
    std::vector<std::string> command = collectors::callgrind_command(simulation.folder, caches);
    command.insert(command.end(), options.command.begin(), options.command.end());
    return environment.preload("callgrind")
        .and_then([&] { return add_adapters(environment, options.adapter); })
        .and_then([&] { return Child::fork_held(command, environment.entries()); });
  });
  if (!child) return {fail(child.error()), {}};
  simulation.start_ns = os::now_ns();
  const Result<int> status = child->run();
  simulation.end_ns = os::now_ns();
  if (!status)
    return {fail("--simulate needs Valgrind ({}); install the package valgrind",
                 status.error().message),
            {}};
  return {make_report(simulation, static_cast<uint32_t>(child->pid())), status};
}

}  // namespace

Outcome simulate_command(const RunOptions& options) {
  auto events = collectors::parse_events(options.counting.events);
  if (!events) return {fail(events.error()), {}};
  std::error_code ignored;
  Simulation simulation{
      std::filesystem::temp_directory_path(ignored) / "opstat-XXXXXX", std::move(*events), {}};
  simulation.layout = CallgrindReplay::plan(simulation.events);
  simulation.follow_workers = options.counting.scope != "thread";
  if (!mkdtemp(simulation.folder.data()))
    return {fail_errno("cannot make a folder in $TMPDIR"), {}};
  simulation.folder = std::filesystem::absolute(simulation.folder, ignored);
  Outcome outcome = simulate_in(simulation, options);
  std::filesystem::remove_all(simulation.folder, ignored);
  return outcome;
}

}  // namespace opstat::client
