#include "client/commands/recording.h"

#include "client/capture/progress.h"
#include "client/connect/connection.h"
#include "client/model/numbers.h"
#include "os/clock.h"
#include "os/text.h"

namespace opstat::client {

std::string Recorded::summary(const std::string& path) const {
  const v1::Process& process = report->processes(0);
  return fmt::format("Wrote {}: {} in {}{}, {} kB.", os::printable(path),
                     plural(process.calls(), "call"),
                     duration_text(static_cast<double>(report->duration_ns())),
                     process.lost_calls() ? fmt::format(", and {} lost", process.lost_calls()) : "",
                     (bytes + 999) / 1000);
}

Recorded record_into(Capture& capture, const Endpoint& endpoint, uint32_t pid,
                     const RecordOptions& options,
                     const std::function<void(std::function<void()>)>& ready, bool show_progress) {
  v1::RecordRequest request;
  describe(options.bounds, request);
  if (options.last_ns) {
    request.mutable_past()->set_pid(pid);
    request.mutable_past()->set_duration_ns(options.last_ns);
  } else {
    request.mutable_running()->set_pid(pid);
    describe(options.counting, *request.mutable_running()->mutable_options());
  }
  if (!endpoint.is_remote()) capture.read_generated_code(options.memory_fd);
  const auto written = [&] { return capture.file().has_value() ? capture.file()->bytes() : 0; };
  Progress progress;
  const uint64_t start_ns = os::now_ns();
  Recorded recorded{record(
      endpoint, request,
      [&](uint64_t id) { ready([id, endpoint] { stop_recording(endpoint, id); }); },
      [&](const std::string& bytes) {
        capture.add(bytes);
        if (show_progress) {
          progress.show(fmt::format("{} s, {} kB", (os::now_ns() - start_ns) / os::kSecond,
                                    (written() + 999) / 1000));
        }
        return capture.can_write();
      })};
  recorded.bytes = written();
  recorded.report = capture.finish().and_then([&] { return capture.report({}); });
  return recorded;
}

}  // namespace opstat::client
