#pragma once

#include <memory>
#include <string>

#include "os/error.h"
#include "os/fd.h"

namespace opstat::client {

// An opstatd of this user's, for one run. It ends with this object, or with this process.
class PrivateDaemon {
 public:
  // With `sudo`, its broker runs as root, and nothing else does.
  static Result<std::unique_ptr<PrivateDaemon>> start(bool sudo);

  explicit PrivateDaemon(std::string folder) : folder_(std::move(folder)) {}
  ~PrivateDaemon();
  PrivateDaemon(const PrivateDaemon&) = delete;
  PrivateDaemon& operator=(const PrivateDaemon&) = delete;

  const std::string& folder() const { return folder_; }

 private:
  Result<os::Fd> start_broker_with_sudo() const;

  std::string folder_;
  os::Fd lifeline_;
  pid_t pid_ = 0;
};

}  // namespace opstat::client
