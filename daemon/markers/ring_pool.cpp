#include "daemon/markers/ring_pool.h"

namespace opstat::daemon {

Result<RingPool> RingPool::create(std::shared_ptr<Session> session, RingReader::Setup setup) {
  // A ring that has been taken cannot be refused, so there must be room to map it.
  if (os::has_address_limit()) return fail("the daemon's address space is limited");
  auto lease = setup.account->take(Resource::kDescriptors);
  auto memory = lease.and_then([](const Lease&) {
    return os::sealed_memory("opstat-pool", size_t{kMostRings} * OPSTAT_POOL_STRIDE);
  });
  if (!memory) return fail(memory.error());
  memory->tie(std::move(*lease));
  setup.bytes = OPSTAT_POOLED_FIRST_BYTES;
  return RingPool(std::move(*memory), std::move(session), std::move(setup));
}

Result<> RingPool::add_next() {
  RingReader::Setup setup = setup_;
  const auto thread = setup.account->take(Resource::kThreads);
  const auto room = thread.and_then(
      [&](const Lease&) { return setup.account->take(Resource::kRingMemory, setup.bytes); });
  auto memory = room.and_then([&](const Lease&) {
    return os::Mapping::create(fd(), RingReader::memory_bytes(setup.bytes), true,
                               known_ * OPSTAT_POOL_STRIDE);
  });
  if (!memory) return fail(memory.error());
  setup.thread_lease = *thread;
  setup.memory_lease = *room;
  rings[known_++] = std::make_shared<RingReader>(std::move(*memory), session_, std::move(setup));
  return {};
}

void RingPool::update() {
  const uint64_t taken = std::min<uint64_t>(session_->rings_taken(), kMostRings);
  room_ = {};
  while (known_ < taken && room_) room_ = add_next();

  const Account& account = *setup_.account;
  const auto left = [&](Resource resource) {
    return profile::minus_or_zero(account.most(resource), account.used(resource));
  };
  const uint64_t more =
      std::min(left(Resource::kThreads), left(Resource::kRingMemory) / setup_.bytes);
  session_->set_pool_limits(
      static_cast<uint32_t>(std::min<uint64_t>(known_ + more, kMostRings)),
      lets_rings_grow(account, kLargestUnaskedRing) ? kLargestUnaskedRing : 0);
}

}  // namespace opstat::daemon
