#include "daemon/serve/api_server.h"

#include <grp.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/server_posix.h>
#include <malloc.h>

#include <thread>

#include "daemon/serve/report_parts.h"
#include "opstat/v1/service.grpc.pb.h"
#include "os/clock.h"

namespace opstat::daemon {
namespace {

using Clock = std::chrono::steady_clock;
using Writer = grpc::ServerWriter<v1::ReportPart>;

// How soon a stream that is waiting notices that its reader has gone.
constexpr std::chrono::milliseconds kPatience(100);

grpc::Status status_of(const Error& error) {
  if (error.code == ESRCH) return {grpc::StatusCode::NOT_FOUND, error.message};
  if (error.code == EAGAIN) return {grpc::StatusCode::RESOURCE_EXHAUSTED, error.message};
  return {grpc::StatusCode::INVALID_ARGUMENT, error.message};
}

bool write_report(v1::Report& report, collectors::Naming& naming, v1::CodeDetail detail,
                  Writer& writer) {
  naming.finish(detail >= v1::CODE_DETAIL_LINES);
  return split_report(report, [&](const v1::ReportPart& part) { return writer.Write(part); });
}

bool write_records(RecordBatch& batch, grpc::ServerWriter<v1::RecordPart>& writer) {
  constexpr size_t kPartBytes = size_t{256} << 10;
  v1::RecordPart part;
  size_t bytes = 0;
  for (std::string& record : batch.finish()) {
    bytes += record.size();
    part.add_records(std::move(record));
    if (bytes < kPartBytes) continue;
    if (!writer.Write(part)) return false;
    part = {};
    bytes = 0;
  }
  return part.records().empty() || writer.Write(part);
}

// Each call has a thread of its own, and only that thread ever waits for the reader.
class Service final : public v1::Opstat::Service {
 public:
  Service(Caller caller, EventLoop& loop, Subscriptions& subscriptions)
      : caller_(caller), loop_(loop), subscriptions_(subscriptions) {}

  grpc::Status GetReport(grpc::ServerContext* /*context*/, const v1::GetReportRequest* request,
                         Writer* writer) override {
    v1::Report report;
    collectors::Naming naming;
    const auto made =
        loop_.call([&] { return subscriptions_.report(caller_, *request, naming, report); });
    if (!made) return status_of(made.error());
    write_report(report, naming, request->code_detail(), *writer);
    malloc_trim(0);  // it may have been of all that the daemon has
    return grpc::Status::OK;
  }

  grpc::Status Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                     Writer* writer) override {
    if (request->interval_ns() < 10 * os::kMillisecond ||
        request->interval_ns() > 86'400 * os::kSecond) {
      return status_of({"the interval must be from 10 ms to 24 h", EINVAL});
    }
    const auto id = loop_.call([&] { return subscriptions_.start_watch(caller_, *request); });
    if (!id) return status_of(id.error());
    const std::chrono::nanoseconds interval(request->interval_ns());
    bool more = true;
    for (auto due = Clock::now() + interval; more && sleep_until(due, *context);) {
      v1::Report report;
      collectors::Naming naming;
      more = loop_.call([&] { return subscriptions_.report_interval(*id, naming, report); });
      more = write_report(report, naming, request->code_detail(), *writer) && more;
      due = std::max(due + interval, Clock::now() + interval / 2);
    }
    loop_.call([&] { subscriptions_.end(*id); });
    return grpc::Status::OK;
  }

  grpc::Status Run(grpc::ServerContext* context, const v1::RunRequest* request,
                   Writer* writer) override {
    const auto run = loop_.call([&] { return subscriptions_.start_run(caller_, *request); });
    if (!run) return status_of(run.error());
    bool waiting = writer->Write({});
    while (waiting && run->ended.wait_for(kPatience) != std::future_status::ready) {
      waiting = !context->IsCancelled();
    }
    v1::Report report;
    collectors::Naming naming;
    loop_.call([&] {
      if (waiting) subscriptions_.report_run(run->id, naming, report);
      subscriptions_.end(run->id);
    });
    if (waiting) write_report(report, naming, request->code_detail(), *writer);
    return grpc::Status::OK;
  }

  grpc::Status Record(grpc::ServerContext* context, const v1::RecordRequest* request,
                      grpc::ServerWriter<v1::RecordPart>* writer) override {
    const auto started =
        loop_.call([&] { return subscriptions_.start_recording(caller_, *request); });
    if (!started) return status_of(started.error());
    v1::RecordPart ready;
    ready.set_id(started->id);
    for (bool more = writer->Write(ready); more && !context->IsCancelled();) {
      RecordBatch batch;
      loop_.call([&] { subscriptions_.take_records(started->id, batch); });
      const auto due = Clock::now() + std::chrono::nanoseconds(batch.wait_ns);
      more = write_records(batch, *writer) && !batch.last;
      if (more && started->ended.valid()) started->ended.wait_until(due);
      if (more && !started->ended.valid()) std::this_thread::sleep_until(due);
    }
    loop_.call([&] { subscriptions_.end(started->id); });
    malloc_trim(0);
    return grpc::Status::OK;
  }

  grpc::Status StopRecording(grpc::ServerContext* /*context*/,
                             const v1::StopRecordingRequest* request,
                             v1::StopRecordingReply* /*reply*/) override {
    loop_.call([&] { subscriptions_.stop_recording(caller_, request->id()); });
    return grpc::Status::OK;
  }

  grpc::Status TryEvents(grpc::ServerContext* /*context*/, const v1::TryEventsRequest* request,
                         v1::TryEventsReply* reply) override {
    if (request->names_size() > 256)
      return status_of({"at most 256 events can be tried at once", EINVAL});
    for (const std::string& name :
         request->names()) {  // one at a time, so that rings are drained between
      const auto tried = loop_.call([&] { return subscriptions_.try_event(name, *reply); });
      if (!tried) return status_of(tried.error());
    }
    return grpc::Status::OK;
  }

 private:
  static bool sleep_until(Clock::time_point due, const grpc::ServerContext& context) {
    while (!context.IsCancelled() && Clock::now() < due) {
      std::this_thread::sleep_until(std::min(due, Clock::now() + kPatience));
    }
    return !context.IsCancelled();
  }

  Caller caller_;
  EventLoop& loop_;
  Subscriptions& subscriptions_;
};

bool in_opstat_group(const os::Peer& peer) {
  group entry{};
  group* found = nullptr;
  std::vector<char> buffer(size_t{1} << 20);
  getgrnam_r("opstat", &entry, buffer.data(), buffer.size(), &found);
  return found && std::count(peer.groups.begin(), peer.groups.end(), found->gr_gid) > 0;
}

}  // namespace

struct ApiServer::CallersServer {
  CallersServer(Caller caller, EventLoop& loop, Subscriptions& subscriptions)
      : service(std::make_unique<Service>(caller, loop, subscriptions)) {
    constexpr int kMostThreads = 512;
    constexpr int kLongestRequest = 64 << 10;
    grpc::ResourceQuota quota;
    quota.SetMaxThreads(kMostThreads);
    server = grpc::ServerBuilder()
                 .SetResourceQuota(quota)
                 .SetMaxReceiveMessageSize(kLongestRequest)
                 .RegisterService(service.get())
                 .BuildAndStart();
  }

  std::unique_ptr<grpc::Service> service;
  std::unique_ptr<grpc::Server> server;
};

ApiServer::ApiServer(os::Fd listener, EventLoop& loop, Subscriptions& subscriptions)
    : listener_(std::move(listener)),
      loop_(loop),
      subscriptions_(subscriptions),
      watch_(loop_.watch(listener_.get(), EventLoop::Trigger::kOnChange, [this] {
        accept_all(listener_.get(), [this](os::Fd socket) { accept(std::move(socket)); });
      })) {}

void ApiServer::accept(os::Fd socket) {
  constexpr size_t kMostCallers = 1024;
  const auto peer = os::peer_of(socket.get());
  if (!peer) return;
  const Caller caller{peer->uid, peer->uid == 0 || in_opstat_group(*peer)};
  if (servers_.size() >= kMostCallers && !servers_.contains(caller)) return;
  auto& callers = servers_[caller];
  if (!callers) callers = std::make_unique<CallersServer>(caller, loop_, subscriptions_);
  if (callers->server) grpc::AddInsecureChannelFromFd(callers->server.get(), socket.release());
}

ApiServer::~ApiServer() {
  watch_.reset();
  std::atomic<bool> stopped = false;
  std::thread stopper([&] {
    for (auto& [caller, callers] : servers_) {
      if (callers->server) callers->server->Shutdown(std::chrono::system_clock::now());
    }
    loop_.call([&] { stopped = true; });
  });
  while (!stopped) loop_.run_once(-1);
  stopper.join();
}

}  // namespace opstat::daemon
