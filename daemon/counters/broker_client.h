#pragma once

#include <mutex>

#include "collectors/request/request.h"
#include "os/process_file.h"

namespace opstat::broker {

// The daemon's side of opstat-broker. Any thread may use it.
class Client {
 public:
  explicit Client(os::Fd socket) : socket_(std::move(socket)) {}

  // Starts the opstat-broker beside this program, which inherits our capabilities.
  static Result<os::Fd> start_broker();
  // To one that systemd starts.
  static Result<os::Fd> connect(const std::string& path);

  // An error's message is a cause and its remedy.
  Result<os::Fd> open(const collectors::OpenRequest& request, int group_leader);
  Result<os::Fd> open_file(const os::FileRequest& request);

  // It hangs up when the broker ends.
  int fd() const { return socket_.get(); }

 private:
  template <typename Message>
  Result<os::Fd> ask(const Message& message, std::span<const int> fds);

  os::Fd socket_;
  std::mutex mutex_;
};

}  // namespace opstat::broker
