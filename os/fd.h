#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

namespace opstat::os {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()), tied_(std::move(other.tied_)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(tied_, other.tied_);
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { reset(); }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  void reset() {
    if (fd_ >= 0) close(release());
    tied_.reset();
  }
  // Keeps something until the descriptor is closed, such as its place in a quota.
  void tie(std::shared_ptr<void> tied) { tied_ = std::move(tied); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
  std::shared_ptr<void> tied_;
};

}  // namespace opstat::os
