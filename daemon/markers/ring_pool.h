// The rings that a program's threads take without asking. <opstat/abi.h> has the protocol.
#pragma once

#include <map>

#include "daemon/markers/ring_reader.h"

namespace opstat::daemon {

class RingPool {
 public:
  static constexpr uint32_t kMostRings = 8192;

  // `setup` is what all of its rings have in common.
  static Result<RingPool> create(std::shared_ptr<Session> session, RingReader::Setup setup);

  int fd() const { return memory_.get(); }
  // Makes readers for the rings that have been taken, and tells the program how many more it may.
  void update();
  // Why some that have been taken are not being read.
  const Result<>& room() const { return room_; }

  // By their places in the pool. One that has been taken out is never used again.
  std::map<uint64_t, std::shared_ptr<RingReader>> rings;

 private:
  RingPool(os::Fd memory, std::shared_ptr<Session> session, RingReader::Setup setup)
      : memory_(std::move(memory)), session_(std::move(session)), setup_(std::move(setup)) {}

  Result<> add_next();

  os::Fd memory_;
  std::shared_ptr<Session> session_;
  RingReader::Setup setup_;
  uint64_t known_ = 0;
  Result<> room_;
};

}  // namespace opstat::daemon
