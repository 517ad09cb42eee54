#include "profile/capture/replay.h"

#include "profile/capture/decoder.h"
#include "profile/capture/name_records.h"
#include "profile/report/caveat.h"

namespace opstat::profile {
namespace {

// Each is above what a daemon keeps.
constexpr size_t kMostProcesses = 32'768;
constexpr size_t kMostThreads = 65'536;
constexpr size_t kMostPlaces = 524'288;

Counts counts_from(const google::protobuf::RepeatedField<uint64_t>& numbers) {
  Counts counts;
  std::copy_n(numbers.begin(), std::min<int>(numbers.size(), kMaxEvents), counts.begin());
  return counts;
}

bool is_sound(const Replay::Track& track) {
  const v1::Record::State& state = *track.state;
  const v1::Process& process = state.process();
  const size_t slots = track.aggregator ? track.window.places() : kMaxEvents;
  return state.listed_events() < bit(slots) &&
         std::popcount(state.listed_events()) == process.events_size() &&
         process.summaries().empty() && process.ops().empty() && process.rows().empty() &&
         process.code().empty() && process.tails().empty() && process.parts().empty() &&
         process.part_rows().empty() && !process.has_single_inferences();
}

ReportContext context_of(const Replay::Track& track) {
  const v1::Record::State& state = *track.state;
  ReportContext context;
  context.end_ns = std::max(state.end_ns(), state.balanced() ? 0 : track.end_ns);
  context.hidden = ~state.listed_events();
  int index = 0;
  for_each_event(state.listed_events(), [&](size_t event) {
    if (state.process().events(index++).available()) context.available |= bit(event);
  });
  context.balanced = state.balanced();
  context.outside_ops = counts_from(state.outside_ops());
  context.unattributed = counts_from(state.unattributed());
  context.badly_sampled = state.badly_sampled();
  context.multiplexed = state.multiplexed();
  context.throttled = counts_from(state.throttled());
  context.sampling = {counts_from(state.sample_sizes()), counts_from(state.left_over()),
                      state.located_exactly(),
                      state.has_cpu_time() ? std::optional<size_t>(state.cpu_time()) : std::nullopt,
                      state.spin_ns()};
  context.simulated = state.process().mode() == v1::MODE_SIMULATED;
  return context;
}

void describe_code(const Replay::Track& track, CodeId code, bool lines, v1::Code& out) {
  const auto found = track.code.find(code);
  if (found == track.code.end()) return out.set_file("[unknown]");
  out = found->second;
  if (lines) return;
  out.clear_source_file();
  out.clear_line();
}

}  // namespace

Result<> Replay::add(const v1::Record& record) {
  if (end_) return fail("it goes on after its end");
  if (record.has_start() == start_.has_value()) return fail("it does not begin with its one start");
  if (record.has_start()) {
    start_ = record.start();
    start_->mutable_report()->clear_processes();
  } else if (record.has_end()) {
    end_ = record.end();
  } else if (record.has_forgotten()) {
    tracks_.erase(record.process());
  } else if (record.kind_case() != v1::Record::KIND_NOT_SET) {
    Track& track = tracks_[record.process()];
    if (tracks_.size() > kMostProcesses) return fail("it has over {} processes", kMostProcesses);
    return add_to(track, record);
  }
  return {};
}

Result<> Replay::add_to(Track& track, const v1::Record& record) {
  if (record.has_block()) {
    if (!track.aggregator || !track.state) return fail("calls come before their process");
    const auto takes = [&](const auto& sink) { return decode(record.block(), track.names, *sink); };
    if (!std::ranges::all_of(track.listeners, takes) || (sums_calls_ && !takes(track.aggregator)))
      return fail("a block of calls is malformed");
    track.end_ns = std::max(track.end_ns, record.block().end_ns());
    return {};
  }
  if (record.has_state()) track.state = record.state();
  if (record.has_window()) {
    if (record.window().places() > kMaxEvents) return fail("it has over {} events", kMaxEvents);
    track.window = record.window();
    track.end_ns = track.window.start_ns();
    track.aggregator =
        std::make_unique<Aggregator>(track.window.places(), track.names, track.window.start_ns());
    track.listeners.clear();
    for (const MakeListener& make : make_listeners_) track.listeners.push_back(make(track));
  }
  if (track.state && !is_sound(track)) {
    track.state.reset();
    return fail("a process's state is malformed");
  }
  if (!read_names(record.names(), track.names)) return fail("its names are malformed");
  for (const v1::Thread& thread : record.threads().threads()) track.threads[thread.tid()] = thread;
  const v1::Record::Places& places = record.places();
  for (int index = 0; index < std::min(places.numbers_size(), places.code_size()); ++index)
    track.code[places.numbers(index)] = places.code(index);
  if (track.threads.size() > kMostThreads || track.code.size() > kMostPlaces)
    return fail("a process has over {} threads or {} places in its code", kMostThreads,
                kMostPlaces);
  return {};
}

v1::Report Replay::report(CodeDetail detail, const RowChoice& rows) {
  v1::Report report = start_ ? start_->report() : v1::Report();
  report.set_cut_off(!end_);
  if (end_) report.set_failure(end_->failure());
  uint64_t from_ns = UINT64_MAX;
  uint64_t until_ns = 0;
  for (auto& entry : tracks_) {
    Track& track = entry.second;
    if (!track.state || !track.aggregator) continue;
    v1::Process& out = *report.add_processes() = track.state->process();
    for (const auto& [tid, thread] : track.threads) *out.add_threads() = thread;
    ReportContext context = context_of(track);
    context.rows = rows;
    context.rows.code_of_stages = detail != CodeDetail::kNone;
    if (detail != CodeDetail::kNone || rows.code_if_uncovered) {
      context.describe_code = [&](CodeId code, v1::Code& described) {
        describe_code(track, code, detail == CodeDetail::kLines, described);
      };
    }
    describe(track.aggregator->take(kWholeLife, context.end_ns), context, out);
    if (!end_) add_caveat(out, Caveat::Kind::kCutOff);
    from_ns = std::min(from_ns, track.window.start_ns());
    until_ns = std::max(until_ns, context.end_ns);
  }
  if (report.processes().empty()) return report;
  if (end_) {
    report.mutable_processes(0)->mutable_notes()->MergeFrom(end_->notes());
    report.mutable_processes(0)->mutable_caveats()->MergeFrom(end_->caveats());
  }
  report.set_start_unix_ns(unix_ns_of(from_ns));
  report.set_duration_ns(minus_or_zero(until_ns, from_ns));
  return report;
}

}  // namespace opstat::profile
