// What each user has of the daemon. Any thread may use these.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <semaphore>

#include "daemon/trust/limits.h"
#include "os/error.h"

namespace opstat::daemon {

class Accounts;

// Gives back what was taken when it is destroyed.
using Lease = std::shared_ptr<void>;

class Account {
 public:
  Account(Accounts& all, uid_t uid);

  uid_t uid() const { return uid_; }

  // The error's code is EAGAIN, and its message names the limit.
  Result<Lease> take(Resource resource, size_t amount = 1);
  // The same without a lease, for what is taken in many small parts.
  Result<> add(Resource resource, size_t amount);
  void remove(Resource resource, size_t amount) { used_[resource] -= amount; }

  size_t used(Resource resource) const { return used_[resource]; }
  size_t most(Resource resource) const;

  void add_time(uint64_t ns, uint64_t now);
  // Of the counting thread's time in the last seconds.
  double share_of_time(uint64_t now) const;
  bool is_out_of_time(uint64_t now) const;

  // Of a user's calls, one at a time waits for the counting thread, so that other users' get
  // between.
  std::mutex in_line;
  // Each holds its memory until it has been read.
  std::counting_semaphore<> whole_reports{8};

 private:
  Accounts& all_;
  uid_t uid_;
  size_t most_descriptors_;
  ByResource<std::atomic<size_t>> used_{};
  ByResource<std::atomic<uint64_t>> refusals_{};
  std::atomic<double> share_ = 0;
  std::atomic<uint64_t> share_at_ns_ = 0;
};

class Accounts {
 public:
  // All who come over TCP share one account, and so does root in all containers.
  static constexpr uid_t kRemote = static_cast<uid_t>(-1);
  static constexpr uid_t kContainedRoot = static_cast<uid_t>(-2);

  explicit Accounts(std::function<void(const std::string&)> warn = [](const std::string&) {});

  // What is past a new limit is kept until it is given back.
  void set_limits(const Limits& limits);
  // It lives as long as this does.
  Account& of(uid_t uid);
  // Over all users.
  size_t used(Resource resource);
  uint64_t refusals(Resource resource) const { return refusals_[resource]; }

 private:
  friend Account;
  std::function<void(const std::string&)> warn_;
  ByResource<std::atomic<size_t>> limits_{};
  ByResource<std::atomic<uint64_t>> refusals_{};
  std::mutex mutex_;
  std::map<uid_t, Account> accounts_;
};

}  // namespace opstat::daemon
