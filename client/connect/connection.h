// The calls of the gRPC API.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "client/connect/endpoint.h"
#include "opstat/v1/service.pb.h"
#include "os/error.h"

namespace opstat::client {

// An error's code is ESRCH if the daemon has no such process, and EINVAL for a bad request.
Result<v1::Report> get_report(const Endpoint& endpoint, const v1::GetReportRequest& request);

Result<v1::TryEventsReply> try_events(const Endpoint& endpoint,
                                      const v1::TryEventsRequest& request);

// The daemon's pid for one of this container's.
Result<uint32_t> find_process(const Endpoint& endpoint, uint32_t own_pid);

// Until the daemon ends the stream, `consume` returns false, or a stop is requested.
Result<> watch_reports(const Endpoint& endpoint, const v1::WatchRequest& request,
                       const std::function<bool(v1::Report&)>& consume,
                       const std::stop_token& stop = {});

// Calls `run` once counting is ready, and then returns the report of the process, which must end.
Result<v1::Report> count_run(const Endpoint& endpoint, const v1::RunRequest& request,
                             const std::function<void()>& run);

// Calls `ready` with the recording's id once counting is, and meanwhile `consume` on another thread
// with each record, until the last or until that returns false. For a run, `ready` is to return
// when the process has ended.
Result<> record(const Endpoint& endpoint, const v1::RecordRequest& request,
                const std::function<void(uint64_t)>& ready,
                const std::function<bool(const std::string&)>& consume);
void stop_recording(const Endpoint& endpoint, uint64_t id);

}  // namespace opstat::client
