#include "client/connect/connection.h"

#include <grpcpp/create_channel_posix.h>
#include <grpcpp/grpcpp.h>

#include <future>

#include "opstat/v1/service.grpc.pb.h"
#include "os/socket.h"

namespace opstat::client {
namespace {

constexpr std::chrono::seconds kPatience(30);

Result<std::unique_ptr<v1::Opstat::Stub>> connect(const std::string& folder) {
  return os::connect_to(folder + "/api.sock", SOCK_STREAM).map([](os::Fd socket) {
    return v1::Opstat::NewStub(grpc::CreateInsecureChannelFromFd("opstatd", socket.release()));
  });
}

// A call of the API that answers with a stream of reports, in parts.
class Stream {
 public:
  template <typename Method, typename Request>
  Result<> open(const std::string& folder, Method method, const Request& request) {
    folder_ = folder;
    auto stub = connect(folder);
    if (!stub) return fail(stub.error());
    stub_ = std::move(*stub);
    in_time([&] { reader_ = (stub_.get()->*method)(&context_, request); });
    return {};
  }

  // Cancels the call if the daemon takes too long over a step.
  void in_time(const std::function<void()>& step) {
    auto done = std::async(std::launch::async, step);
    if (done.wait_for(kPatience) == std::future_status::timeout) {
      timed_out_ = true;
      context_.TryCancel();
    }
  }

  bool read_part(v1::ReportPart& part) { return reader_->Read(&part); }

  // Returns false at the end of the stream.
  bool read_report(v1::Report& report) {
    report.Clear();
    for (v1::ReportPart part; read_part(part);) {
      auto& added = *part.mutable_report()->mutable_processes();
      auto& known = *report.mutable_processes();
      // Only a process's first part has its summaries.
      if (!added.empty() && !known.empty() && added[0].summaries().empty()) {
        known.rbegin()->MergeFrom(added[0]);
        added.erase(added.begin());
      }
      report.MergeFrom(part.report());
      if (part.last()) return true;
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
    if (status.ok()) return {};
    if (timed_out_)
      return fail("the daemon in {} did not answer in {} s", folder_, kPatience.count());
    switch (status.error_code()) {
      case grpc::StatusCode::NOT_FOUND:
        return fail(Error{status.error_message(), ESRCH});
      case grpc::StatusCode::INVALID_ARGUMENT:
      case grpc::StatusCode::RESOURCE_EXHAUSTED:
        return fail(Error{status.error_message()});
      default:
        return fail(Error{fmt::format("the daemon in {} has gone", folder_), EPIPE});
    }
  }

  tl::unexpected<Error> failure() {
    const Result<> finished = finish();
    return finished ? fail("the daemon in {} has stopped", folder_) : fail(finished.error());
  }

 private:
  std::string folder_;
  std::unique_ptr<v1::Opstat::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReader<v1::ReportPart>> reader_;
  bool timed_out_ = false;
};

}  // namespace

Result<v1::Report> get_report(const std::string& folder, const v1::GetReportRequest& request) {
  Stream stream;
  return stream.open(folder, &v1::Opstat::Stub::GetReport, request).and_then([&] {
    return stream.read_only_report();
  });
}

Result<v1::TryEventsReply> try_events(const std::string& folder,
                                      const v1::TryEventsRequest& request) {
  const auto stub = connect(folder);
  if (!stub) return fail(stub.error());
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kPatience);
  v1::TryEventsReply reply;
  const grpc::Status status = (*stub)->TryEvents(&context, request, &reply);
  if (!status.ok()) return fail("the daemon in {} failed: {}", folder, status.error_message());
  return reply;
}

Result<> watch_reports(const std::string& folder, const v1::WatchRequest& request,
                       const std::function<bool(const v1::Report&)>& consume) {
  Stream stream;
  if (auto opened = stream.open(folder, &v1::Opstat::Stub::Watch, request); !opened) return opened;
  for (v1::Report report; stream.read_report(report);) {
    if (consume(report)) continue;
    stream.cancel();
    return {};
  }
  return stream.finish();
}

Result<v1::Report> count_run(const std::string& folder, const v1::RunRequest& request,
                             const std::function<void()>& run) {
  Stream stream;
  if (auto opened = stream.open(folder, &v1::Opstat::Stub::Run, request); !opened)
    return fail(opened.error());
  v1::ReportPart part;
  bool ready = false;
  stream.in_time([&] { ready = stream.read_part(part); });
  if (!ready) return stream.failure();
  run();
  return stream.read_only_report();
}

}  // namespace opstat::client
