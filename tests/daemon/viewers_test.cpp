// The daemon's processes and viewers, with the real kernel and broker, but without gRPC.
#include <sys/mman.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "daemon/broker/server.h"
#include "daemon/counting.h"
#include "daemon/loop/log.h"
#include "opstat/v1/service.pb.h"
#include "tests/catch.h"

namespace opstat::daemon {
namespace {

constexpr uint64_t kPages = 200;

// It has no markers, and touches fresh pages whenever it is asked to.
class Child {
 public:
  Child() {
    auto sockets = os::socket_pair(SOCK_SEQPACKET).value();
    pid_ = fork();
    if (pid_ == 0) {
      sockets.first.reset();  // so that it ends with the test, also after a crash
      serve(sockets.second.get());
    }
    socket_ = std::move(sockets.first);
    ask('f');  // its first round also faults on its own code
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  uint32_t pid() const { return static_cast<uint32_t>(pid_); }
  void fault() { ask('f'); }
  void exec_true() { ask('x'); }
  void end() {
    kill(pid_, SIGKILL);
    siginfo_t info{};
    waitid(P_PID, pid(), &info, WEXITED | WNOWAIT);
  }

 private:
  [[noreturn]] __attribute__((no_sanitize("address"))) static void serve(int socket) {
    const size_t page = os::page_size();
    auto* pages = static_cast<char*>(
        mmap(nullptr, kPages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    madvise(pages, kPages * page, MADV_NOHUGEPAGE);
    for (char what = 0; read(socket, &what, 1) == 1;) {
      for (size_t index = 0; index < kPages; ++index)
        *static_cast<volatile char*>(pages + index * page) = 1;
      madvise(pages, kPages * page, MADV_DONTNEED);
      if (write(socket, &what, 1) != 1) break;
      if (what == 'x') execlp("true", "true", nullptr);
    }
    _exit(0);
  }

  void ask(char what) {
    REQUIRE((write(socket_.get(), &what, 1) == 1 && read(socket_.get(), &what, 1) == 1));
  }

  pid_t pid_ = 0;
  os::Fd socket_;
};

class Rig {
 public:
  Rig() {
    static std::once_flag once;
    std::call_once(once, [] {
      log::start();
      log::set_level("error");
    });
    auto sockets = os::socket_pair(SOCK_SEQPACKET).value();
    broker_ = std::jthread([own = std::move(sockets.second)] {
      for (const broker::Server server(std::nullopt); server.answer(own.get());) {
      }
    });
    os::Fd markers(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0));
    const sockaddr_un unnamed{AF_UNIX, {}};
    REQUIRE(bind(markers.get(), reinterpret_cast<const sockaddr*>(&unnamed), sizeof(sa_family_t)) ==
            0);
    REQUIRE(listen(markers.get(), 1) == 0);
    counting.emplace(Counting::Options{},
                     CountingOptions{collectors::parse_events("page-faults").value(), Mode::kExact},
                     std::move(sockets.first), std::move(markers));
  }

  Result<ViewerId> watch(const std::string& events = "", v1::Mode mode = v1::MODE_UNSPECIFIED) {
    v1::WatchRequest request;
    request.set_pid(child.pid());
    request.mutable_options()->set_events(events);
    request.mutable_options()->set_mode(mode);
    Result<ViewerId> id;
    await([&](const Hold& hold) { id = counting->watches.start(caller, request, hold); });
    return id.and_then([&](ViewerId) { return counting->watches.confirm(*id); }).map([&] {
      return *id;
    });
  }

  // As the API does it.
  void await(const std::function<void(const Hold&)>& work) {
    Waiter waiter;
    {
      const TimeSlice slice(counting->scheduler, counting->accounts.of(geteuid()));
      work(waiter.hold());
    }
    while (!waiter.is_released()) counting->run_once(0);
  }

  v1::Process finish(ReportJob& job) {
    while (!job.steps.empty()) await([&](const Hold& hold) { job.take_step(hold); });
    REQUIRE(job.taken.size() == 1);
    collectors::Naming naming;
    job.taken[0].describe(naming);
    return job.taken[0].out;
  }

  v1::Process interval(ViewerId id) {
    ReportJob job;
    counting->watches.report_interval(id, job);
    return finish(job);
  }

  Child child;  // forked before there are threads
  Caller caller{.identity = {.uid = geteuid()}};

 private:
  std::jthread broker_;

 public:
  std::optional<Counting> counting;
};

uint64_t total_of(const v1::Process& process, const std::string& event) {
  for (const v1::Balance& balance : process.summaries(0).balances()) {
    if (process.events(static_cast<int>(balance.event())).name() == event) return balance.total();
  }
  return UINT64_MAX;
}

}  // namespace

TEST_CASE_METHOD(Rig,
                 "Each watch has its own intervals, and the last one takes its process along") {
  const ViewerId first = watch().value();
  child.fault();
  const ViewerId second = watch().value();
  child.fault();
  CHECK(total_of(interval(first), "page-faults") == 2 * kPages);
  CHECK(total_of(interval(first), "page-faults") == 0);
  CHECK(total_of(interval(second), "page-faults") == kPages);
  counting->watches.end(first);
  CHECK(counting->registry.find(caller, child.pid()).size() == 1);
  counting->watches.end(second);
  CHECK(counting->registry.find(caller, child.pid()).empty());
}

TEST_CASE_METHOD(Rig, "A viewer's events are counted while it lasts, and only it sees them") {
  const ViewerId plain = watch().value();
  const auto process = counting->registry.find(caller, child.pid()).front();
  const ViewerId asking = watch("minor-faults").value();
  CHECK(process->plan().options.events.size() == 2);
  child.fault();
  const v1::Process seen = interval(asking);
  CHECK(seen.events_size() == 1);
  CHECK(total_of(seen, "minor-faults") == kPages);
  counting->watches.end(asking);
  await([&](const Hold& hold) { counting->registry.when_current(*process, [hold](uint64_t) {}); });
  CHECK(process->plan().options.events.size() == 1);
  child.fault();
  CHECK(total_of(interval(plain), "page-faults") == 2 * kPages);
}

TEST_CASE_METHOD(Rig, "A watch is refused with the code of its cause") {
  CHECK(watch("no-such-event").error().code == EINVAL);
  CHECK(watch("", v1::MODE_OFF).error().code == EINVAL);
  CHECK(watch("context-switches:k").error().code == EACCES);
  for (int count = 0; count < 32; ++count) REQUIRE(watch());
  CHECK(watch().error().code == EAGAIN);
  ++caller.identity.uid;
  CHECK(watch().error().code == ESRCH);
}

TEST_CASE_METHOD(Rig, "A process that has ended keeps its totals, and takes no more viewers") {
  const ViewerId id = watch().value();
  child.fault();
  child.end();
  CHECK(!interval(id).running());
  v1::GetReportRequest request;
  request.set_pid(child.pid());
  ReportJob job;
  REQUIRE(start_report(counting->registry, caller, request, job));
  CHECK(total_of(finish(job), "page-faults") == kPages);
  CHECK(watch().error().message.find("has ended") != std::string::npos);
}

TEST_CASE_METHOD(Rig, "A run is counted from its exec, and keeps its options against a viewer") {
  v1::RunRequest request;
  request.set_pid(child.pid());
  request.mutable_options()->set_events("page-faults");
  CHECK(counting->runs.start(caller, request).error().code == ESRCH);  // its start time is wrong
  request.set_start_ticks(os::task_stat(child.pid(), child.pid()).value().start_ticks);
  const Started run = counting->runs.start(caller, request).value();
  const v1::Process watched = interval(watch("minor-faults").value());
  CHECK(std::ranges::count(watched.caveats(), "options-ignored", &v1::Caveat::kind) == 1);

  for (int round = 0; round < 10; ++round) child.fault();
  child.exec_true();
  while (run.ended.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    counting->run_once(10);
  ReportJob job;
  counting->runs.report(run.id, job);
  const v1::Process report = finish(job);
  CHECK(report.command() == "true");
  CHECK(total_of(report, "page-faults") > 0);
  CHECK(total_of(report, "page-faults") < 10 * kPages);
}

TEST_CASE_METHOD(Rig, "Only the caller who started a recording can stop it") {
  v1::RecordRequest request;
  request.mutable_running()->set_pid(child.pid());
  ViewerId id = 0;
  await(
      [&](const Hold& hold) { id = counting->recordings.start(caller, request, hold).value().id; });
  const auto is_last = [&] {
    RecordBatch batch;
    await([&](const Hold& hold) { counting->recordings.take_records(id, batch, hold); });
    return batch.last;
  };
  counting->recordings.ask_to_stop({.identity = {.uid = geteuid() + 1}}, id);
  CHECK(!is_last());
  counting->recordings.ask_to_stop(caller, id);
  CHECK(is_last());
  counting->recordings.end(id);
  CHECK(!counting->watches.find(id));
}

}  // namespace opstat::daemon
