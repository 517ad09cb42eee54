#include "client/connect/connection.h"

#include <grpcpp/grpcpp.h>

#include <future>

#include "client/connect/channel.h"
#include "client/model/soundness.h"
#include "opstat/v1/service.grpc.pb.h"
#include "os/text.h"

namespace opstat::client {
namespace {

constexpr std::chrono::seconds kPatience(30);

Result<std::unique_ptr<v1::Opstat::Stub>> connect(const Endpoint& endpoint) {
  return open_channel(endpoint).map(
      [](const auto& channel) { return v1::Opstat::NewStub(channel); });
}

Error error_of(const grpc::Status& status, const Endpoint& endpoint, bool was_reached) {
  const std::string message = os::printable(status.error_message());
  switch (status.error_code()) {
    case grpc::StatusCode::NOT_FOUND:
      return {message, ESRCH};
    case grpc::StatusCode::INVALID_ARGUMENT:
      return {message, EINVAL};
    case grpc::StatusCode::PERMISSION_DENIED:
    case grpc::StatusCode::RESOURCE_EXHAUSTED:
      return {message};
    case grpc::StatusCode::UNIMPLEMENTED:
      return {fmt::format("the daemon {} is older than this opstat; restart it", endpoint.where())};
    case grpc::StatusCode::DEADLINE_EXCEEDED:
      return {
          fmt::format("the daemon {} did not answer in {} s", endpoint.where(), kPatience.count())};
    default:
      if (endpoint.is_remote() && !was_reached) return {explain_unreachable(endpoint, message)};
      return {
          fmt::format("the daemon {} has gone{}", endpoint.where(),
                      was_reached ? "" : ", or has too many of your connections; its log tells"),
          EPIPE};
  }
}

// As MergeFrom, without copying the long lists.
void move_lists(v1::Process& from, v1::Process& to) {
  for (v1::Op& op : *from.mutable_ops()) to.add_ops()->Swap(&op);
  for (v1::Row& row : *from.mutable_rows()) to.add_rows()->Swap(&row);
  for (v1::Row& row : *from.mutable_part_rows()) to.add_part_rows()->Swap(&row);
  from.clear_part_rows();
  from.clear_ops();
  from.clear_rows();
  to.MergeFrom(from);
}

// A call of the API that answers with a stream of parts.
template <typename Part>
class Stream {
 public:
  template <typename Method, typename Request>
  Result<> open(const Endpoint& endpoint, Method method, const Request& request) {
    endpoint_ = endpoint;
    auto stub = connect(endpoint);
    if (!stub) return fail(stub.error());
    stub_ = std::move(*stub);
    in_time([&] { reader_ = (stub_.get()->*method)(&context_, request); });
    return {};
  }

  // Cancels the call if the daemon takes too long over a step.
  void in_time(const std::function<void()>& step) {
    auto done = std::async(std::launch::async, step);
    if (done.wait_for(kPatience) == std::future_status::timeout) give_up();
  }

  // From any thread.
  void interrupt() { context_.TryCancel(); }

  void give_up() {
    timed_out_ = true;
    interrupt();
  }

  bool read_part(Part& part) {
    const bool read = reader_->Read(&part);
    was_reached_ = was_reached_ || read;
    return read;
  }

  // Returns false at the end of the stream.
  bool read_report(v1::Report& report) {
    report.Clear();
    for (v1::ReportPart part; read_part(part);) {
      auto& added = *part.mutable_report()->mutable_processes();
      auto& known = *report.mutable_processes();
      // Only a process's first part has its summaries.
      if (!added.empty() && !known.empty() && added[0].summaries().empty()) {
        move_lists(added[0], *known.rbegin());
        added.erase(added.begin());
      }
      for (v1::Process& process : added) known.Add()->Swap(&process);
      added.Clear();
      report.MergeFrom(part.report());
      if (!part.last()) continue;
      if (is_sound(report)) return true;
      malformed_ = true;
      interrupt();
      break;
    }
    return false;
  }

  Result<v1::Report> read_only_report() {
    v1::Report report;
    bool whole = false;
    in_time([&] { whole = read_report(report); });
    if (!whole) return failure();
    cancel();
    return report;
  }

  void cancel() {
    context_.TryCancel();
    reader_->Finish();
  }

  // After the last read.
  Result<> finish() {
    const grpc::Status status = reader_->Finish();
    if (malformed_) return fail("the daemon {} sent a malformed report", endpoint_.where());
    if (status.ok()) return {};
    return fail(
        error_of(timed_out_ ? grpc::Status(grpc::StatusCode::DEADLINE_EXCEEDED, "") : status,
                 endpoint_, was_reached_));
  }

  tl::unexpected<Error> failure() {
    const Result<> finished = finish();
    return finished ? fail("the daemon {} has stopped", endpoint_.where()) : fail(finished.error());
  }

 private:
  Endpoint endpoint_;
  std::unique_ptr<v1::Opstat::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReader<Part>> reader_;
  bool timed_out_ = false;
  bool malformed_ = false;
  bool was_reached_ = false;
};

template <typename Request, typename Reply>
Result<Reply> ask(const Endpoint& endpoint,
                  grpc::Status (v1::Opstat::Stub::*call)(grpc::ClientContext*, const Request&,
                                                         Reply*),
                  const Request& request) {
  const auto stub = connect(endpoint);
  if (!stub) return fail(stub.error());
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kPatience);
  Reply reply;
  const grpc::Status status = (**stub.*call)(&context, request, &reply);
  if (!status.ok()) return fail(error_of(status, endpoint, false));
  return reply;
}

}  // namespace

Result<v1::Report> get_report(const Endpoint& endpoint, const v1::GetReportRequest& request) {
  Stream<v1::ReportPart> stream;
  return stream.open(endpoint, &v1::Opstat::Stub::GetReport, request).and_then([&] {
    return stream.read_only_report();
  });
}

Result<v1::TryEventsReply> try_events(const Endpoint& endpoint,
                                      const v1::TryEventsRequest& request) {
  return ask(endpoint, &v1::Opstat::Stub::TryEvents, request);
}

Result<uint32_t> find_process(const Endpoint& endpoint, uint32_t own_pid) {
  v1::FindProcessRequest request;
  request.set_own_pid(own_pid);
  return ask(endpoint, &v1::Opstat::Stub::FindProcess, request).map(&v1::FindProcessReply::pid);
}

Result<> watch_reports(const Endpoint& endpoint, const v1::WatchRequest& request,
                       const std::function<bool(v1::Report&)>& consume,
                       const std::stop_token& stop) {
  Stream<v1::ReportPart> stream;
  const std::stop_callback on_stop(stop, [&] { stream.interrupt(); });
  Endpoint patient = endpoint;
  patient.silence_ns = request.interval_ns();
  if (auto opened = stream.open(patient, &v1::Opstat::Stub::Watch, request); !opened) return opened;
  for (v1::Report report; stream.read_report(report);) {
    if (consume(report)) continue;
    stream.cancel();
    return {};
  }
  return stream.finish();
}

Result<v1::Report> count_run(const Endpoint& endpoint, const v1::RunRequest& request,
                             const std::function<void()>& run) {
  Stream<v1::ReportPart> stream;
  if (auto opened = stream.open(endpoint, &v1::Opstat::Stub::Run, request); !opened)
    return fail(opened.error());
  v1::ReportPart part;
  bool ready = false;
  stream.in_time([&] { ready = stream.read_part(part); });
  if (!ready) return stream.failure();
  run();
  return stream.read_only_report();
}

Result<> record(const Endpoint& endpoint, const v1::RecordRequest& request,
                const std::function<void(uint64_t)>& ready,
                const std::function<bool(const std::string&)>& consume) {
  Stream<v1::RecordPart> stream;
  if (auto opened = stream.open(endpoint, &v1::Opstat::Stub::Record, request); !opened)
    return opened;
  v1::RecordPart first;
  bool begun = false;
  stream.in_time([&] { begun = stream.read_part(first); });
  if (!begun) return stream.failure();

  std::atomic<uint64_t> steps = 0;  // odd while it waits for the daemon
  auto reading = std::async(std::launch::async, [&] {
    for (v1::RecordPart part; ++steps, stream.read_part(part);) {
      ++steps;
      if (!std::all_of(part.records().begin(), part.records().end(), consume)) return false;
    }
    return true;
  });
  ready(first.id());
  for (uint64_t seen = steps; reading.wait_for(kPatience) == std::future_status::timeout;
       seen = steps) {
    if (steps == seen && seen % 2 == 1 && request.has_run()) stream.give_up();
  }
  if (reading.get()) return stream.finish();
  stream.cancel();
  return {};
}

void stop_recording(const Endpoint& endpoint, uint64_t id) {
  grpc::ClientContext context;
  v1::StopRecordingRequest request;
  request.set_id(id);
  v1::StopRecordingReply reply;
  // If this fails, so does the recording's own stream.
  if (const auto stub = connect(endpoint)) (*stub)->StopRecording(&context, request, &reply);
}

}  // namespace opstat::client
