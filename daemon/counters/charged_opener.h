#pragma once

#include "collectors/perf/opener.h"
#include "daemon/counters/broker_client.h"
#include "daemon/trust/scheduler.h"

namespace opstat::daemon {

// Opens through the broker, within the limits of the user whose time slice it is.
class ChargedOpener final : public collectors::EventOpener {
 public:
  ChargedOpener(broker::Client& broker, Scheduler& scheduler)
      : broker_(broker), scheduler_(scheduler) {}

  Result<os::Fd> open(const collectors::OpenRequest& request, int group_leader) override {
    return charge([&] { return broker_.open(request, group_leader); });
  }

  Result<std::shared_ptr<void>> lock_memory(size_t bytes) override {
    return scheduler_.account().take(Resource::kLockedMemory, bytes);
  }

  // Counters come first, so files get only the lower half of the descriptors.
  Result<os::Fd> open_file(const os::FileRequest& request) {
    const Account& account = scheduler_.account();
    const size_t most =
        std::min(account.most(Resource::kDescriptors), static_cast<size_t>(sysconf(_SC_OPEN_MAX)));
    if (account.used(Resource::kDescriptors) > most / 2) return fail(Error{"", EMFILE});
    return charge([&] { return broker_.open_file(request); });
  }

 private:
  Result<os::Fd> charge(const std::function<Result<os::Fd>()>& open) {
    auto lease = scheduler_.account().take(Resource::kDescriptors);
    auto opened = lease ? open() : fail(lease.error());
    if (opened) opened->tie(std::move(*lease));
    return opened;
  }

  broker::Client& broker_;
  Scheduler& scheduler_;
};

}  // namespace opstat::daemon
