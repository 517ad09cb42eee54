// What the live view needs of a daemon. A watch and a recording each have a thread of their own.
#pragma once

#include <functional>
#include <stop_token>

#include "opstat/v1/service.pb.h"
#include "os/error.h"

namespace opstat::client::top {

struct Source {
  using Consume = std::function<bool(v1::Report&)>;
  using Watch =
      std::function<Result<>(const v1::WatchRequest&, const Consume&, const std::stop_token&)>;
  // Until the stop, or the end of the process. Returns a sentence on what it wrote.
  using Record = std::function<Result<std::string>(uint32_t pid, const std::string& path,
                                                   const std::stop_token&)>;

  // An error's code is EPIPE if a daemon may yet come, and ESRCH if the process has ended.
  Watch watch;
  Record record;
  // What to tell the user about the choice of daemon, if anything.
  std::function<std::string()> remark;
  // That are running now.
  std::function<size_t()> count_processes;
};

}  // namespace opstat::client::top
