#include "daemon/metrics/series.h"

#include "daemon/processes/process_description.h"
#include "opstat/v1/report.pb.h"
#include "os/text.h"
#include "profile/report/method.h"

namespace opstat::daemon {
namespace {

using SeriesKind = SeriesKey::Kind;

std::string label_of(const std::string& text) { return os::shorten(os::printable(text), 200); }

// Not its owner, since any process can make itself root's.
uid_t shown_user(const Process& process) {
  return process.account().uid() == Accounts::kContainedRoot ? 0 : process.account().uid();
}

void add_times(const profile::Histogram& wall_ns, Series& sum) {
  sum.calls += wall_ns.count();
  sum.wall_ns += wall_ns.sum();
  for (size_t index = 0; index < kBucketsNs.size(); ++index)
    sum.calls_up_to[index] += wall_ns.count_up_to(kBucketsNs[index]);
}

// An estimate may fall a little, which Prometheus would take for a restart.
template <typename Number>
void add_rise(Number now, Number& taken, Number& sum) {
  sum += now - std::min(now, taken);
  taken = std::max(taken, now);
}

void add_rises(const Series& now, Series& taken, Series& sum) {
  add_rise(now.calls, taken.calls, sum.calls);
  add_rise(now.wall_ns, taken.wall_ns, sum.wall_ns);
  for (size_t index = 0; index < kBucketsNs.size(); ++index)
    add_rise(now.calls_up_to[index], taken.calls_up_to[index], sum.calls_up_to[index]);
  // The ops in "(other)" may differ in their methods. The weakest stands for all.
  std::map<std::string, std::pair<Series::Event, Series::Count>> by_name;
  for (const auto& [event, count] : now.counts) {
    auto& [weakest, all] = by_name[event.name];
    weakest = {event.name, event.is_cpu_time, profile::weaker(weakest.method, event.method)};
    all.add(count);
  }
  for (const auto& [name, each] : by_name) {
    Series::Count& before = taken.counts[{name}];
    Series::Count& all = sum.counts[each.first];
    add_rise(each.second.value, before.value, all.value);
    add_rise(each.second.variance, before.variance, all.variance);
    add_rise(each.second.partial_calls, before.partial_calls, all.partial_calls);
  }
}

}  // namespace

void Series::Count::add(const Count& other) {
  value += other.value;
  variance += other.variance;
  partial_calls += other.partial_calls;
}

void SeriesTable::configure(Options options, const std::vector<collectors::Event>& events) {
  options_ = std::move(options);
  ++generation_;
  events_.clear();
  available_.clear();
  for (const collectors::Event& event : events) events_.insert(event.name);
  drop_if([&](const SeriesKey& key, const Series&) { return !options_.users.has(key.user); });
  std::erase_if(taken_, [&](const auto& entry) { return !shows(*entry.first); });
}

bool SeriesTable::shows(const Process& process) const {
  return process.has_markers() && !process.plan().is_off() &&
         options_.users.has(shown_user(process));
}

SeriesKey SeriesTable::admit(SeriesKey key, Taken& taken) {
  if (taken.sums.contains(key)) return key;
  // Once for all, or an op's counts could move from "(other)" to a series of its own and count
  // twice.
  taken.overflowed =
      taken.overflowed || (!series_.contains(key) && of_users_[key.user] >= options_.most_of_user);
  if (taken.overflowed)
    key = {key.user, key.kind, "(other)", "", key.kind == SeriesKind::kOp ? "(other)" : ""};
  of_users_[key.user] += series_.try_emplace(key).second;
  taken.sums[key];
  return key;
}

// It does not catch up, so that a scrape changes nothing in how a process is counted.
std::map<SeriesKey, Series> SeriesTable::read(Process& process, Taken& taken) {
  if (!process.finished_ns())
    process.read_counters();  // which tell whether each event can be counted
  v1::Process described;
  profile::ReportContext context =
      describe_process(process, {.brief = true}, os::now_ns(), described);
  context.balanced = process.finished_ns().has_value();
  if (taken.sums.empty())
    taken.program = {shown_user(process), SeriesKind::kOp, label_of(described.command()),
                     label_of(described.cgroup())};

  std::map<SeriesKey, Series> sums;
  const auto sum_of = [&](SeriesKind kind, const v1::Op& op = {}) -> Series& {
    const SeriesKey& all = taken.program;
    return sums[admit(
        {all.user, kind, all.command, all.cgroup, label_of(op.name()), label_of(op.type())},
        taken)];
  };
  const auto add_count = [&](uint32_t index, v1::Method method, Series::Count count, Series& sum) {
    const v1::Event& event = described.events(static_cast<int>(index));
    if (events_.contains(event.name()))
      sum.counts[{event.name(), event.generic_name() == "task-clock", method}].add(count);
  };
  Series& outside = sum_of(SeriesKind::kOutsideOps);
  Series& unattributed = sum_of(SeriesKind::kUnattributed);
  add_times(process.profile().steady_inferences_ns(), sum_of(SeriesKind::kInference));
  context.take_op = [&](const v1::Row& row, const profile::Histogram& wall_ns) {
    Series& sum = sum_of(SeriesKind::kOp, described.ops(static_cast<int>(row.op())));
    add_times(wall_ns, sum);
    for (const v1::Count& count : row.counts()) {
      const double deviation = static_cast<double>(count.error()) / profile::kSigmas;
      add_count(count.event(), count.method(),
                {count.self(), deviation * deviation, count.partial_calls()}, sum);
    }
  };
  process.profile().report(profile::kWholeLife, context, described);

  for (const v1::Balance& balance : described.summaries(0).balances()) {
    const v1::Method method = profile::weaker(
        balance.method(), balance.has_outside_ops_error() ? v1::METHOD_SAMPLED : v1::METHOD_EXACT);
    add_count(balance.event(), method, {balance.outside_ops()}, outside);
    add_count(balance.event(), method, {balance.unattributed()}, unattributed);
  }
  unattributed.calls = described.lost_calls();
  for (const v1::Event& event : described.events()) {
    if (events_.contains(event.name())) available_[event.name()] = event.available();
  }
  return sums;
}

void SeriesTable::update(Process& process) {
  if (!shows(process) || taken_[&process].is_final) return;
  const TimeSlice slice(scheduler_, process.account(), TimeSlice::Kind::kForViewer);
  Taken& taken = taken_[&process];
  for (const auto& [key, now] : read(process, taken)) {
    const auto [entry, added] = series_.try_emplace(key);
    of_users_[key.user] += added;
    add_rises(now, taken.sums[key], entry->second);
    entry->second.seen_ns = os::now_ns();
  }
  if (process.finished_ns()) taken = {.sums = {}, .program = {}, .is_final = true};
}

void SeriesTable::forget(Process& process) {
  update(process);
  taken_.erase(&process);
}

void SeriesTable::drop_stale() {
  constexpr uint64_t kKeptNs = os::kSecond * 60 * 15;
  const uint64_t now = os::now_ns();
  drop_if([&](const SeriesKey&, const Series& series) { return series.seen_ns + kKeptNs < now; });
}

void SeriesTable::drop_if(const std::function<bool(const SeriesKey&, const Series&)>& unwanted) {
  std::erase_if(series_, [&](const auto& entry) {
    const bool dropped = unwanted(entry.first, entry.second);
    of_users_[entry.first.user] -= dropped;
    return dropped;
  });
}

}  // namespace opstat::daemon
