#include "client/launch/simulation_progress.h"

#include <fcntl.h>
#include <unistd.h>

#include <cmath>

#include "client/capture/progress.h"
#include "os/clock.h"
#include "os/fd.h"

namespace opstat::client {

using adapters::SimulationProgress;

Result<os::Mapping> share_progress(const std::string& folder, const profile::Bounds& bounds) {
  const std::string path = folder + "/" + SimulationProgress::kFile;
  const os::Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  const SimulationProgress wish{
      .has_window = bounds.warmup > 0,
      .first = bounds.warmup - (bounds.warmup > 0),
      .end = bounds.inferences ? static_cast<uint32_t>(std::min<uint64_t>(
                                     uint64_t{bounds.warmup} + bounds.inferences, UINT32_MAX))
                               : 0};
  if (!file || write(file.get(), &wish, sizeof wish) != sizeof wish)
    return fail_errno("cannot write " + path);
  return os::Mapping::create(file.get(), sizeof wish, false);
}

std::string progress_text(const SimulationProgress& progress, uint64_t all_ns,
                          uint64_t simulated_ns) {
  const uint32_t begun = progress.begun;
  const uint64_t seconds = all_ns / os::kSecond;
  if (progress.is_done) return "The simulation is done, and the program runs on without it";
  if (!progress.has_window && begun == 0)
    return fmt::format("Simulating the load: {} s; --warmup 2 --iterations 1 skips it", seconds);
  if (begun <= progress.first && progress.has_window)
    return fmt::format("Running up to inference {}: {} s", progress.first + 1, seconds);
  if (!progress.end) return fmt::format("Simulating inference {}: {} s", begun, seconds);

  const uint64_t usual = progress.markers_in_last;
  const double of_this =
      usual ? std::min(1.0, static_cast<double>(progress.markers) / static_cast<double>(usual)) : 0;
  const double done = (begun - 1 - progress.first + of_this) / (progress.end - progress.first);
  const std::string text = fmt::format("Simulating inference {} of {}", begun, progress.end);
  if (done < 0.05) return fmt::format("{}: {} s", text, seconds);
  const double left_s = static_cast<double>(simulated_ns) / 1e9 * std::max(1 - done, 0.0) / done;
  return fmt::format("{}: about {:.0f} s left", text, std::ceil(left_s));
}

std::jthread show_progress(const SimulationProgress& progress) {
  return std::jthread([&progress](const std::stop_token& stop) {
    constexpr uint64_t kQuietNs = 3 * os::kSecond;  // the program shares the terminal
    const uint64_t start_ns = os::now_ns();
    uint64_t opened_ns = start_ns;
    Progress line;
    for (std::string shown; !stop.stop_requested(); usleep(50'000)) {
      const uint64_t now = os::now_ns();
      if (progress.begun <= progress.first) opened_ns = now;
      if (now - start_ns < kQuietNs || !line.is_due()) continue;
      std::string text = progress_text(progress, now - start_ns, now - opened_ns);
      if (text != shown) line.show(shown = std::move(text));
    }
  });
}

}  // namespace opstat::client
