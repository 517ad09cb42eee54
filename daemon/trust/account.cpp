#include "daemon/trust/account.h"

#include <unistd.h>

#include <bit>
#include <cmath>

namespace opstat::daemon {
namespace {

// A share of time fades to 1/e in so long.
constexpr double kMemoryNs = 5e9;

const Limit& limit_of(Resource resource) { return kLimits[static_cast<size_t>(resource)]; }

}  // namespace

Account::Account(Accounts& all, uid_t uid)
    : all_(all),
      uid_(uid),
      most_descriptors_(uid == geteuid() ? SIZE_MAX
                                         : static_cast<size_t>(sysconf(_SC_OPEN_MAX)) / 2) {}

size_t Account::most(Resource resource) const {
  const size_t most = all_.limits_[resource] * limit_of(resource).unit;
  return resource == Resource::kDescriptors ? std::min(most, most_descriptors_) : most;
}

Result<> Account::add(Resource resource, size_t amount) {
  if ((used_[resource] += amount) <= most(resource)) return {};
  remove(resource, amount);
  ++all_.refusals_[resource];
  const Limit& limit = limit_of(resource);
  Error error{fmt::format("{} reached opstatd's limit of {} = {}",
                          uid_ == Accounts::kRemote          ? "remote viewers have"
                          : uid_ == Accounts::kContainedRoot ? "root in containers has"
                                                             : fmt::format("user {} has", uid_),
                          limit.key, most(resource) / limit.unit),
              EAGAIN};
  if (std::has_single_bit(++refusals_[resource])) all_.warn_(error.message);  // ever more seldom
  return fail(std::move(error));
}

Result<Lease> Account::take(Resource resource, size_t amount) {
  return add(resource, amount).map([&] {
    return Lease(this, [resource, amount](Account* account) { account->remove(resource, amount); });
  });
}

void Account::add_time(uint64_t ns, uint64_t now) {
  const bool had_time = !is_out_of_time(now);
  share_ = share_of_time(now) - std::expm1(-static_cast<double>(ns) / kMemoryNs);
  share_at_ns_ = now;
  if (had_time && is_out_of_time(now)) ++all_.refusals_[Resource::kTime];
}

double Account::share_of_time(uint64_t now) const {
  return share_ *
         std::exp(-static_cast<double>(now - std::min<uint64_t>(now, share_at_ns_)) / kMemoryNs);
}

bool Account::is_out_of_time(uint64_t now) const {
  const size_t percent = most(Resource::kTime);
  return percent < 100 && 100 * share_of_time(now) > static_cast<double>(percent);
}

Accounts::Accounts(std::function<void(const std::string&)> warn) : warn_(std::move(warn)) {
  set_limits({});
}

void Accounts::set_limits(const Limits& limits) {
  std::copy(limits.begin(), limits.end(), limits_.begin());
}

Account& Accounts::of(uid_t uid) {
  const std::lock_guard lock(mutex_);
  return accounts_.try_emplace(uid, *this, uid).first->second;
}

size_t Accounts::used(Resource resource) {
  const std::lock_guard lock(mutex_);
  size_t sum = 0;
  for (const auto& [uid, account] : accounts_) sum += account.used(resource);
  return sum;
}

}  // namespace opstat::daemon
