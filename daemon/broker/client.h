#pragma once

#include "collectors/perf/opener.h"
#include "os/process_file.h"

namespace opstat::broker {

// The daemon's side of opstat-broker.
class Client final : public collectors::EventOpener {
 public:
  explicit Client(os::Fd socket) : socket_(std::move(socket)) {}

  // Starts the opstat-broker beside this program, which inherits our capabilities.
  static Result<os::Fd> start_broker();

  Result<os::Fd> open(const collectors::OpenRequest& request, int group_leader) override;
  Result<os::Fd> open_file(const os::FileRequest& request);

  // Readable only once the broker has ended.
  int fd() const { return socket_.get(); }

 private:
  Result<os::Fd> answer_to(const Result<>& sent);

  os::Fd socket_;
};

}  // namespace opstat::broker
