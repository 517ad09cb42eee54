#include "daemon/serve/api_service.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <malloc.h>

#include <condition_variable>
#include <thread>

#include "daemon/loop/log.h"
#include "daemon/serve/report_parts.h"
#include "opstat/v1/service.grpc.pb.h"
#include "os/clock.h"
#include "os/text.h"
#include "proto/grpc_log.h"

namespace opstat::daemon {
namespace {

using Clock = std::chrono::steady_clock;
using Writer = grpc::ServerWriter<v1::ReportPart>;

// How soon a stream that is waiting notices that its reader has gone.
constexpr std::chrono::milliseconds kPatience(100);

grpc::Status status_of(const Error& error) {
  if (error.code == ESRCH) return {grpc::StatusCode::NOT_FOUND, error.message};
  if (error.code == EACCES) return {grpc::StatusCode::PERMISSION_DENIED, error.message};
  if (error.code == EAGAIN) return {grpc::StatusCode::RESOURCE_EXHAUSTED, error.message};
  return {grpc::StatusCode::INVALID_ARGUMENT, error.message};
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
  Service(Counting& counting, Account& account, ApiServer::Authorise authorise)
      : counting_(counting), account_(account), authorise_(std::move(authorise)) {}

  grpc::Status GetReport(grpc::ServerContext* context, const v1::GetReportRequest* request,
                         Writer* writer) override {
    return stream(*context, [&](const Caller& caller) -> Result<> {
      while (!account_.whole_reports.try_acquire()) {
        if (!sleep_until(Clock::now() + kPatience, *context)) return {};
      }
      ReportJob job;
      Result<> begun =
          in_slice([&] { return start_report(counting_.registry, caller, *request, job); });
      if (begun) finish(job, request->code_detail(), *writer);
      account_.whole_reports.release();
      return begun;
    });
  }

  grpc::Status Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                     Writer* writer) override {
    return stream(*context, [&](const Caller& caller) -> Result<> {
      if (request->interval_ns() < 10 * os::kMillisecond ||
          request->interval_ns() > 86'400 * os::kSecond) {
        return fail("the interval must be from 10 ms to 24 h");
      }
      const auto id = in_slice_and_wait(
          [&](const Hold& hold) { return counting_.watches.start(caller, *request, hold); });
      if (!id) return fail(id.error());
      if (auto begun = in_slice([&] { return counting_.watches.confirm(*id); }); !begun)
        return begun;
      const std::chrono::nanoseconds interval(request->interval_ns());
      bool more = true;
      for (auto due = Clock::now() + interval; more && sleep_until(due, *context);) {
        ReportJob job;
        in_slice([&] { counting_.watches.report_interval(*id, job); });
        more = finish(job, request->code_detail(), *writer) &&
               (request->pid() == 0 || job.any_running);
        due = std::max(due + interval, Clock::now() + interval / 2);
      }
      in_slice([&] { counting_.watches.end(*id); });
      return {};
    });
  }

  grpc::Status Run(grpc::ServerContext* context, const v1::RunRequest* request,
                   Writer* writer) override {
    return stream(*context, [&](const Caller& caller) -> Result<> {
      const auto run = in_slice([&] { return counting_.runs.start(caller, *request); });
      if (!run) return fail(run.error());
      bool waiting = writer->Write({});
      while (waiting && run->ended.wait_for(kPatience) != std::future_status::ready) {
        waiting = !context->IsCancelled();
      }
      ReportJob job;
      in_slice([&] {
        if (waiting) counting_.runs.report(run->id, job);
        counting_.runs.end(run->id);
      });
      if (waiting) finish(job, request->code_detail(), *writer);
      return {};
    });
  }

  grpc::Status Record(grpc::ServerContext* context, const v1::RecordRequest* request,
                      grpc::ServerWriter<v1::RecordPart>* writer) override {
    return stream(*context, [&](const Caller& caller) -> Result<> {
      const auto started = in_slice_and_wait(
          [&](const Hold& hold) { return counting_.recordings.start(caller, *request, hold); });
      if (!started) return fail(started.error());
      if (auto begun = in_slice([&] { return counting_.recordings.confirm(started->id); }); !begun)
        return begun;
      v1::RecordPart ready;
      ready.set_id(started->id);
      for (bool more = writer->Write(ready); more && !context->IsCancelled();) {
        RecordBatch batch;
        const uint64_t stops = stops_;
        in_slice_and_wait([&](const Hold& hold) {
          counting_.recordings.take_records(started->id, batch, hold);
          return true;
        });
        const auto due = Clock::now() + std::chrono::nanoseconds(batch.wait_ns);
        more = write_records(batch, *writer) && !batch.last;
        if (more && started->ended.valid()) started->ended.wait_until(due);
        if (more && !started->ended.valid()) sleep_until_stop(due, stops);
      }
      in_slice([&] { counting_.recordings.end(started->id); });
      malloc_trim(0);
      return {};
    });
  }

  // It takes no place among the streams, since it is what ends one.
  grpc::Status StopRecording(grpc::ServerContext* context, const v1::StopRecordingRequest* request,
                             v1::StopRecordingReply* /*reply*/) override {
    const auto caller = authorise_(*context);
    if (!caller) return status_of({caller.error().message, EACCES});
    in_slice([&] { counting_.recordings.ask_to_stop(*caller, request->id()); });
    const std::lock_guard lock(stop_mutex_);
    ++stops_;
    stopped_.notify_all();
    return grpc::Status::OK;
  }

  grpc::Status TryEvents(grpc::ServerContext* context, const v1::TryEventsRequest* request,
                         v1::TryEventsReply* reply) override {
    return stream(*context, [&](const Caller& caller) -> Result<> {
      if (request->names_size() > 256) return fail("at most 256 events can be tried at once");
      for (const std::string& name : request->names()) {  // so that rings are drained between
        Result<> tried =
            in_slice([&] { return try_event(counting_.opener, caller, name, *reply); });
        if (!tried) return tried;
      }
      return {};
    });
  }

  grpc::Status FindProcess(grpc::ServerContext* context, const v1::FindProcessRequest* request,
                           v1::FindProcessReply* reply) override {
    return stream(*context, [&](const Caller& caller) -> Result<> {
      reply->set_pid(request->own_pid());
      if (!caller.identity.pid_namespace) return {};
      // It may read all of /proc, so it is not for the counting thread.
      const FileOpener& open = counting_.open_file;
      reply->set_pid(find_process(caller.identity, request->own_pid(), open).value_or(0));
      const auto owner = Identity::of_process(reply->pid(), open);
      if (owner && caller.sees(*owner)) return {};
      return fail(
          Error{fmt::format("no process {} of yours is running", request->own_pid()), ESRCH});
    });
  }

 private:
  grpc::Status stream(const grpc::ServerContext& context,
                      const std::function<Result<>(const Caller&)>& serve) {
    const auto caller = authorise_(context);
    if (!caller) return status_of({caller.error().message, EACCES});
    const auto lease = account_.take(Resource::kStreams);
    const Result<> served = lease ? serve(*caller) : fail(lease.error());
    return served ? grpc::Status::OK : status_of(served.error());
  }

  template <typename Work>
  std::invoke_result_t<Work> in_slice(Work work) {
    while (account_.is_out_of_time(os::now_ns())) std::this_thread::sleep_for(kPatience);
    const std::lock_guard lock(account_.in_line);
    return counting_.loop.call([&] {
      const TimeSlice slice(counting_.scheduler, account_);
      return work();
    });
  }

  // For work that leaves tasks to families.
  template <typename Work>
  std::invoke_result_t<Work, Hold> in_slice_and_wait(Work work) {
    Waiter waiter;
    auto result = in_slice([&] { return work(waiter.hold()); });
    waiter.wait();
    return result;
  }

  // Returns false if the reader has gone.
  bool finish(ReportJob& job, v1::CodeDetail detail, Writer& writer) {
    ReportParts parts(job, [&](const v1::ReportPart& part) { return writer.Write(part); });
    bool is_open = true;
    while (is_open && !job.steps.empty()) {
      in_slice_and_wait([&](const Hold& hold) {
        job.take_step(hold);
        return true;
      });
      is_open = parts.add(std::exchange(job.taken, {}),
                          detail != v1::CODE_DETAIL_NONE && detail != v1::CODE_DETAIL_SYMBOLS);
    }
    if (!is_open) in_slice([&] { job.steps.clear(); });  // they may be the last to hold a process
    return is_open && parts.finish();
  }

  static bool sleep_until(Clock::time_point due, const grpc::ServerContext& context) {
    while (!context.IsCancelled() && Clock::now() < due) {
      std::this_thread::sleep_until(std::min(due, Clock::now() + kPatience));
    }
    return !context.IsCancelled();
  }

  // So that a recording ends when it is asked to, and not at its next batch.
  void sleep_until_stop(Clock::time_point due, uint64_t earlier_stops) {
    std::unique_lock lock(stop_mutex_);
    stopped_.wait_until(lock, due, [&] { return stops_ != earlier_stops; });
  }

  std::mutex stop_mutex_;
  std::condition_variable stopped_;
  std::atomic<uint64_t> stops_ = 0;
  Counting& counting_;
  Account& account_;
  ApiServer::Authorise authorise_;
};

}  // namespace

ApiServer::ApiServer(grpc::ServerBuilder& builder, Counting& counting, Account& account,
                     Authorise authorise)
    : service_(std::make_unique<Service>(counting, account, std::move(authorise))) {
  constexpr size_t kSpareThreads = 64;  // to refuse with, and for health and reflection
  constexpr int kLongestRequest = 64 << 10;
  grpc::ResourceQuota quota;
  const auto threads = static_cast<int>(
      std::min<size_t>(account.most(Resource::kStreams) + kSpareThreads, INT32_MAX));
  quota.SetMaxThreads(threads);
  quota.Resize(size_t{64} << 20);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, threads);
  server_ = builder.SetResourceQuota(quota)
                .SetMaxReceiveMessageSize(kLongestRequest)
                .RegisterService(service_.get())
                .BuildAndStart();
  if (server_)
    server_->GetHealthCheckService()->SetServingStatus(v1::Opstat::service_full_name(), true);
}

ApiServer::~ApiServer() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

void set_up_grpc() {
  // Any stranger can cause its messages, with a failed handshake.
  redirect_grpc_log(
      [](std::string_view message) { log::debug("gRPC: " + os::printable(message)); });
  grpc_init();  // for good: after a write that had to wait, shutting it down takes 10 s
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

}  // namespace opstat::daemon
