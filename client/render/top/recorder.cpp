#include "client/render/top/recorder.h"

#include <sys/stat.h>

#include "client/render/top/signals.h"

namespace opstat::client::top {
namespace {

std::string unused_path(uint32_t pid) {
  struct stat status {};
  for (int number = 1;; ++number) {
    std::string path = fmt::format("top-{}-{}.opstat", pid, number);
    if (lstat(path.c_str(), &status) != 0) return path;
  }
}

}  // namespace

Recorder::Recorder(const Source& source, uint32_t pid)
    : path_(unused_path(pid)), thread_([this, &source, pid](const std::stop_token& stop) {
        outcome_ = source.record(pid, path_, stop);
        done_ = true;
        wake();
      }) {}

Result<std::string> Recorder::finish() {
  stop();
  thread_.join();
  return outcome_;
}

}  // namespace opstat::client::top
