// Records a process that runs already, for `opstat record` and `opstat top`.
#pragma once

#include "client/capture/capture.h"
#include "client/commands/commands.h"
#include "client/connect/connection.h"
#include "client/formats/numbers.h"
#include "os/text.h"

namespace opstat::client {

struct Recorded {
  // Needs a report with a process.
  std::string summary(const std::string& path) const {
    const v1::Process& process = report->processes(0);
    return fmt::format(
        "Wrote {}: {} in {}{}, {} kB.", os::printable(path), plural(process.calls(), "call"),
        duration_text(static_cast<double>(report->duration_ns())),
        process.lost_calls() ? fmt::format(", and {} lost", process.lost_calls()) : "",
        (bytes + 999) / 1000);
  }

  Result<> stream;  // how the daemon's stream ended
  uint64_t bytes = 0;
  Result<v1::Report> report{};
};

// Once counting has begun, `ready` gets a function that ends the recording, from any thread.
inline Recorded record_into(Capture& capture, const Endpoint& endpoint, uint32_t pid,
                            const RecordOptions& options,
                            const std::function<void(std::function<void()>)>& ready) {
  v1::RecordRequest request;
  describe(options.bounds, request);
  if (options.last_ns) {
    request.mutable_past()->set_pid(pid);
    request.mutable_past()->set_duration_ns(options.last_ns);
  } else {
    request.mutable_running()->set_pid(pid);
    describe(options.counting, *request.mutable_running()->mutable_options());
  }
  Recorded recorded{record(
      endpoint, request,
      [&](uint64_t id) { ready([id, endpoint] { stop_recording(endpoint, id); }); },
      [&](const std::string& bytes) {
        capture.add(bytes);
        return capture.can_write();
      })};
  recorded.bytes = capture.file().has_value() ? capture.file()->bytes() : 0;
  recorded.report = capture.finish().and_then([&] { return capture.report({}); });
  return recorded;
}

}  // namespace opstat::client
