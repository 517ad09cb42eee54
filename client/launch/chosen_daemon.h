#pragma once

#include <memory>

#include "client/connect/endpoint.h"
#include "client/launch/private_daemon.h"

namespace opstat::client {

struct DaemonOptions {
  bool private_daemon = false;
  bool sudo = false;
  Endpoint remote;  // if it has a host
};

// A daemon that runs already, or a private one for as long as this lives.
struct ChosenDaemon {
  // The service, if there is one and the options allow.
  static Result<ChosenDaemon> choose(const DaemonOptions& options);
  // The one that counts the process, or with no pid the last that counts any. A process that none
  // has is for the service, or for a private one.
  static Result<ChosenDaemon> for_watching(uint32_t pid, const DaemonOptions& options);
  // The one that lists the process, running or ended.
  static Result<ChosenDaemon> that_knows(uint32_t pid, const DaemonOptions& options);

  Endpoint endpoint;
  std::unique_ptr<PrivateDaemon> started;
  bool one_of_several = false;
};

// The running process with markers, if the daemons count just one.
Result<uint32_t> only_process(const DaemonOptions& options);

}  // namespace opstat::client
