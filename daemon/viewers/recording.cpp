#include "daemon/viewers/recording.h"

#include <list>

#include "collectors/events/describe.h"
#include "daemon/processes/process_description.h"

namespace opstat::daemon {
namespace {

using Progress = profile::Selection::Progress;

constexpr uint64_t kTakeEveryNs = 100 * os::kMillisecond;
constexpr uint64_t kStateEveryNs = os::kSecond;
// Reading symbols takes CPU time from the program, and only a killed recorder needs them early.
constexpr uint64_t kNameEveryNs = 20 * os::kSecond;
// How long a running process has for an inference to begin, where a duration is to start with one.
constexpr uint64_t kLeastPatienceNs = 10 * os::kSecond;
constexpr int kPlacesInRecord = 64;

void add_places(const RecordBatch::Places& of, collectors::Naming& naming,
                std::list<v1::Record>& out) {
  v1::Record::Places* places = nullptr;
  for (const profile::CodeId id : of.wanted) {
    if (!places || places->numbers_size() == kPlacesInRecord) {
      out.emplace_back().set_process(of.process);
      places = out.back().mutable_places();
    }
    places->add_numbers(id);
    naming.add(of.all, id, *places->add_code());
  }
}

}  // namespace

profile::Records RecordBatch::finish() {
  collectors::Naming naming;
  std::map<size_t, std::list<v1::Record>> named;
  for (const auto& [index, each] : places) add_places(each, naming, named[index]);
  naming.finish(true);
  profile::Records all;
  auto next = later.begin();
  for (size_t index = 0; index <= records.size(); ++index) {
    for (; next != later.end() && next->first == index; ++next) next->second(all);
    if (const auto found = named.find(index); found != named.end()) {
      for (const v1::Record& record : found->second) all.push_back(record.SerializeAsString());
    }
    if (index < records.size()) all.push_back(std::move(records[index]));
  }
  return all;
}

Recording::Recording(Options options)
    : options_(std::move(options)), next_naming_ns_(os::now_ns() + kNameEveryNs) {
  if (options_.duration_ns && !options_.bounds.any())
    stop_ns_ = options_.start_ns + options_.duration_ns;
}

Recording::~Recording() {
  for (auto& [number, track] : tracks_) track.process->profile().remove_viewer(options_.id);
}

Recording::Track& Recording::add_track(const std::shared_ptr<Process>& process, uint64_t start_ns) {
  profile::Profile& profile = process->profile();
  const profile::Recorder::Options options{next_number_, profile.events(), start_ns,
                                           options_.bounds};
  Track& track = tracks_[next_number_++];
  track.process = process;
  track.recorder = std::make_unique<profile::Recorder>(options, profile.names(), options_.backlog);
  return track;
}

void Recording::add(const std::shared_ptr<Process>& process) {
  if (stopped_) return;
  Track& track = add_track(process, family() ? process->start_ns() : options_.start_ns);
  track.viewer = family() ? profile::kWholeLife : options_.id;
  process->profile().add_viewer(options_.id, track.recorder->sink());
}

void Recording::add_past(const std::shared_ptr<Process>& process) {
  FlightRecorder& flight = process->flight_recorder();
  const std::deque<profile::Block>& blocks = flight.blocks();
  const auto first = std::find_if(blocks.begin(), blocks.end(), [&](const profile::Block& block) {
    return block.end_ns > options_.start_ns;
  });
  uint64_t start_ns = std::max(options_.start_ns, flight.since_ns());
  if (start_ns > std::max(options_.start_ns, process->start_ns()))
    options_.caveats.emplace_back(profile::Caveat::Kind::kShortFlightRecord);
  if (first != blocks.end()) start_ns = std::min(start_ns, first->start_ns);
  profile::Recorder& recorder = *add_track(process, start_ns).recorder;
  for (auto block = first; block != blocks.end(); ++block) recorder.add(*block);
}

bool Recording::is_due_to_stop(uint64_t now) {
  for (const auto& [number, track] : tracks_) {
    if (!track.recorder) continue;
    if (!family() && options_.duration_ns &&
        track.recorder->progress() == Progress::kNoInferences &&
        now > options_.start_ns + std::max(options_.duration_ns, kLeastPatienceNs))
      ask_to_stop();
    if (!profile::Selection::has_opened(track.recorder->progress())) continue;
    if (options_.duration_ns && !stop_ns_)
      stop_ns_ = track.recorder->start_ns() + options_.duration_ns;
    if (!family() && track.recorder->progress() == Progress::kDone) ask_to_stop();
  }
  return !stopped_ && stop_ns_ && now >= *stop_ns_;
}

void Recording::stop(uint64_t now) {
  if (family()) options_.caveats.emplace_back(profile::Caveat::Kind::kEndedAtDuration);
  stopped_ = true;
  stop_ns_ = now;
}

void Recording::write_state(const Track& track, uint64_t now, bool last, RecordBatch& out) const {
  v1::Process described;
  const profile::ViewerId viewer =
      last ? track.viewer.value_or(profile::kWholeLife) : profile::kWholeLife;
  profile::ReportContext context = describe_process(
      *track.process,
      {.viewer = track.viewer.value_or(profile::kWholeLife), .events = options_.events}, now,
      described);
  describe_threads(track.process->threads().all(), described);
  track.process->profile().close(viewer, context, described);
  describe_quota(*track.process, track.recorder->start_ns(), track.recorder->end_ns(), described);
  context.balanced = last && track.viewer;
  if (!last) context.end_ns = 0;  // a capture that is cut off ends with its last block
  track.recorder->write_state(std::move(described), context, out.records);
}

void Recording::write(uint32_t number, Track& track, uint64_t now, RecordBatch& out) {
  Process& process = *track.process;
  const bool last = stopped_ || process.finished_ns();
  if (now >= track.next_state_ns || last) {
    if (!last) process.read_counters();  // which tell whether each event can be counted
    write_state(track, now, false, out);
    track.next_state_ns = now + kStateEveryNs;
  }
  track.recorder->write_calls(last, out.records, [&](auto make) {
    out.later.emplace(out.records.size(), std::move(make));
  });
  if (last) write_state(track, stopped_ ? *stop_ns_ : now, true, out);
  if (last || now >= next_naming_ns_) {
    out.places.emplace(out.records.size(), RecordBatch::Places{number, process.code().places(),
                                                               track.recorder->take_code(last)});
  }
  if (!last) return;
  process.profile().remove_viewer(options_.id);
  track.recorder.reset();
}

void Recording::forget_some(RecordBatch& out) {
  const auto& members = family()->members();
  if (stopped_ || tracks_.size() <= members.size()) return;
  const std::set kept(members.begin(), members.end());
  std::erase_if(tracks_, [&](const auto& entry) {
    if (kept.contains(entry.second.process)) return false;
    entry.second.process->profile().remove_viewer(options_.id);
    out.records.push_back(profile::forgotten_record(entry.first));
    return true;
  });
}

void Recording::take(uint64_t now, RecordBatch& out) {
  if (!std::exchange(has_begun_, true)) {
    v1::Report machine;
    collectors::describe_window(options_.start_ns, options_.start_ns, machine);
    out.records.push_back(profile::start_record(machine, options_.start_ns));
  }
  if (family()) forget_some(out);
  bool any_open = false;
  for (auto& [number, track] : tracks_) {
    if (track.recorder) write(number, track, now, out);
    any_open = any_open || track.recorder;
  }
  if (now >= next_naming_ns_) next_naming_ns_ = now + kNameEveryNs;
  out.wait_ns = kTakeEveryNs;
  if (stop_ns_ && !stopped_)
    out.wait_ns = std::min(out.wait_ns, profile::minus_or_zero(*stop_ns_, now));
  out.last = family() ? family()->closed() : !any_open;
  if (!out.last) return;
  if (family() && !stopped_)
    std::ranges::move(family()->caveats(), std::back_inserter(options_.caveats));
  out.records.push_back(profile::end_record(options_.caveats));
}

}  // namespace opstat::daemon
