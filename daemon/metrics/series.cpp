#include "daemon/metrics/series.h"

#include "opstat/v1/report.pb.h"
#include "os/text.h"
#include "profile/report/method.h"

namespace opstat::daemon {
namespace {

using SeriesKind = SeriesKey::Kind;

std::string label_of(const std::string& text) {
  return os::shorten(os::printable(text), 200, "..");
}

Program program_of(const v1::Process& process) {
  const std::string command = label_of(process.command());
  if (!process.has_pod()) return {command, label_of(process.cgroup())};
  const v1::Pod& pod = process.pod();
  return {command, "", Pod{pod.name_space(), pod.name(), pod.container()}};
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
  add_rise(now.estimated_calls, taken.estimated_calls, sum.estimated_calls);
  add_rise(now.wall_ns, taken.wall_ns, sum.wall_ns);
  add_rise(now.tokens, taken.tokens, sum.tokens);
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
  events_.clear();
  available_.clear();
  for (const collectors::Event& event : events) events_.insert(event.name);
  drop_if([&](const SeriesKey& key, const Series&) { return !options_.users.has(key.user); });
  std::erase_if(taken_, [&](const auto& entry) { return !options_.users.has(entry.second.user); });
}

// The program that has been gone longest gives way, as after a restart in a new cgroup.
bool SeriesTable::make_room(uid_t user) {
  if (of_users_[user] < options_.most_of_user) return true;
  std::map<Program, uint64_t> seen_ns;
  for (const auto& [key, series] : series_) {
    uint64_t* seen = key.user == user ? &seen_ns[key.program] : nullptr;
    if (seen) *seen = std::max(*seen, series.seen_ns);
  }
  seen_ns.erase({"(other)"});
  for (const auto& [process, taken] : taken_) {
    if (taken.user == user) seen_ns.erase(taken.program);
  }
  if (seen_ns.empty()) return false;
  const Program gone =
      std::ranges::min_element(seen_ns, {}, [](const auto& each) { return each.second; })->first;
  drop_if(
      [&](const SeriesKey& key, const Series&) { return key.user == user && key.program == gone; });
  return of_users_[user] < options_.most_of_user;
}

SeriesKey SeriesTable::admit(SeriesKey key, Taken& taken) {
  if (taken.sums.contains(key)) return key;
  // Once for all, or an op's counts could move from "(other)" to a series of its own and count
  // twice.
  taken.overflowed = taken.overflowed || (!series_.contains(key) && !make_room(key.user));
  if (taken.overflowed)
    key = {key.user,
           key.kind,
           {"(other)"},
           key.op.empty() && key.kind != SeriesKind::kOp ? "" : "(other)"};
  of_users_[key.user] += series_.try_emplace(key).second;
  taken.sums[key];
  return key;
}

std::map<SeriesKey, Series> SeriesTable::read(ProcessSnapshot& snapshot, Taken& taken) {
  v1::Process& described = snapshot.out;
  profile::ReportContext& context = snapshot.context;
  std::map<SeriesKey, Series> sums;
  const auto sum_of = [&](SeriesKind kind, const std::string& name = "",
                          const std::string& type = "") -> Series& {
    return sums[admit({taken.user, kind, taken.program, label_of(name), label_of(type)}, taken)];
  };
  const auto add_count = [&](uint32_t index, v1::Method method, Series::Count count, Series& sum) {
    const v1::Event& event = described.events(static_cast<int>(index));
    if (events_.contains(event.name()))
      sum.counts[{event.name(), event.generic_name() == "task-clock", method}].add(count);
  };
  Series& outside = sum_of(SeriesKind::kOutsideOps);
  Series& unattributed = sum_of(SeriesKind::kUnattributed);
  add_times(snapshot.sums.window.steady.wall_ns, sum_of(SeriesKind::kInference));
  sum_of(SeriesKind::kInference).estimated_calls += snapshot.sums.window.steady.unmarked;
  // Before the ops, which may use up the user's series.
  for (const auto& [label, phase] : snapshot.sums.window.steady.phases) {
    if (label == profile::kNoLabel) continue;
    Series& sum = sum_of(SeriesKind::kPhase, snapshot.sums.names.label(label));
    add_times(phase.wall_ns, sum);
    sum.tokens += phase.tokens;
  }
  context.take_op = [&](const v1::Row& row, const profile::Histogram& wall_ns) {
    const v1::Op& op = described.ops(static_cast<int>(row.op()));
    Series& sum = sum_of(SeriesKind::kOp, op.name(), op.type());
    add_times(wall_ns, sum);
    sum.estimated_calls += row.estimated_calls();
    for (const v1::Count& count : row.counts()) {
      const double deviation = static_cast<double>(count.error()) / profile::kSigmas;
      add_count(count.event(), count.method(),
                {count.self(), deviation * deviation, count.partial_calls()}, sum);
    }
  };
  profile::describe(snapshot.sums, context, described);

  for (const v1::Balance& balance : described.summaries(0).balances()) {
    const v1::Method method = profile::weaker(
        balance.method(), balance.has_outside_ops_error() ? v1::METHOD_SAMPLED : v1::METHOD_EXACT);
    add_count(balance.event(), method, {balance.outside_ops()}, outside);
    add_count(balance.event(), method, {balance.unattributed()}, unattributed);
  }
  for (const v1::Summary& part : described.parts()) {
    if (part.phase().empty()) continue;
    for (const v1::Balance& balance : part.balances()) {
      add_count(balance.event(), balance.method(), {balance.total()},
                sum_of(SeriesKind::kPhase, part.phase()));
    }
  }
  unattributed.calls = described.lost_calls();
  for (const v1::Event& event : described.events()) {
    if (events_.contains(event.name())) available_[event.name()] = event.available();
  }
  return sums;
}

void SeriesTable::update(const Process* process, uid_t user, ProcessSnapshot& snapshot) {
  Taken& taken = taken_[process];
  if (taken.sums.empty()) {
    taken.user = user;
    taken.program = program_of(snapshot.out);
  }
  for (const auto& [key, now] : read(snapshot, taken)) {
    const auto [entry, added] = series_.try_emplace(key);
    of_users_[key.user] += added;
    add_rises(now, taken.sums[key], entry->second);
    entry->second.seen_ns = os::now_ns();
  }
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
