#include "profile/capture/recorder.h"

#include "opstat/v1/capture.pb.h"

namespace opstat::profile {
namespace {

// Calls before the first inference are held back up to this, since that one makes them void.
constexpr size_t kMostHeldBytes = size_t{16} << 20;
constexpr int kThreadsInRecord = 2048;

v1::Record record_of(uint32_t process) {
  v1::Record record;
  record.set_process(process);
  return record;
}

}  // namespace

Recorder::Recorder(const Options& options, const Names& names, std::shared_ptr<Backlog> backlog)
    : options_(options),
      names_(names),
      backlog_(std::move(backlog)),
      encoder_(options.process, options.start_ns, [this](Block block) { add(std::move(block)); }),
      lossy_sink_(encoder_, [this](uint64_t) { return backlog_->bytes < Backlog::kMostBytes; }),
      selection_(options.bounds, lossy_sink_, [this](uint64_t start_ns) { restart(start_ns); }) {}

CallSink& Recorder::sink() {
  if (options_.bounds.any()) return selection_;
  return lossy_sink_;
}

void Recorder::add(Block block) {
  bytes_ += block.bytes();
  backlog_->bytes += block.bytes();
  blocks_.push_back(std::move(block));
}

void Recorder::drop_blocks() {
  backlog_->bytes -= std::exchange(bytes_, 0);
  blocks_.clear();
}

void Recorder::restart(uint64_t start_ns) {
  lossy_sink_.flush();
  encoder_.seal();
  drop_blocks();
  options_.start_ns = start_ns;
  window_written_ = false;
}

void Recorder::write_state(v1::Process process, ReportContext context, Records& out) const {
  if (progress() != Selection::Progress::kNoInferences) context.balanced = false;
  if (options_.bounds.any() && process.has_markers()) selection_.caveat().add_to(process);
  if (lossy_sink_.has_lost_calls()) add_caveat(process, Caveat::Kind::kSlowCapture);
  if (!context.balanced) process.clear_open_calls();

  v1::Record record = record_of(options_.process);
  for (int index = 0; index < process.threads_size();) {
    *record.mutable_threads()->add_threads() = process.threads(index++);
    if (index % kThreadsInRecord != 0 && index < process.threads_size()) continue;
    out.push_back(record.SerializeAsString());
    record.clear_threads();
  }
  process.clear_threads();

  v1::Record::State& state = *record.mutable_state();
  *state.mutable_process() = std::move(process);
  state.set_listed_events(~context.hidden & (bit(options_.events) - 1));
  state.set_end_ns(selection_.end_ns(context.end_ns));
  state.set_balanced(context.balanced);
  const Sampling& sampling = context.sampling;
  for (size_t event = 0; event < options_.events; ++event) {
    state.add_sample_sizes(sampling.size[event]);
    state.add_left_over(sampling.left_over[event]);
    state.add_throttled(context.throttled[event]);
    if (!context.balanced) continue;
    state.add_outside_ops(context.outside_ops[event]);
    state.add_unattributed(context.unattributed[event]);
  }
  state.set_badly_sampled(context.badly_sampled);
  state.set_multiplexed(context.multiplexed);
  state.set_located_exactly(sampling.located_exactly);
  state.set_spin_ns(sampling.spin_ns);
  if (sampling.cpu_time) state.set_cpu_time(static_cast<uint32_t>(*sampling.cpu_time));
  out.push_back(record.SerializeAsString());
}

void Recorder::write_calls(bool last, Records& out, const Later& later) {
  if (last) {
    lossy_sink_.flush();
    encoder_.seal();
  } else if (options_.bounds.any() && !Selection::has_opened(progress()) &&
             bytes_ < kMostHeldBytes) {
    return;
  }
  if (!std::exchange(window_written_, true)) {
    v1::Record record = record_of(options_.process);
    record.mutable_window()->set_start_ns(options_.start_ns);
    record.mutable_window()->set_places(static_cast<uint32_t>(options_.events));
    out.push_back(record.SerializeAsString());
  }
  if ((last || !blocks_.empty()) && name_writer_.is_behind(names_)) {
    auto write = [writer = name_writer_, names = NameList(names_), number = options_.process](
                     Records& records) { writer.write(names, number, records); };
    later ? later(std::move(write)) : write(out);
    name_writer_.skip(names_);
  }
  for (Block& block : blocks_) {
    out.push_back(std::move(block.record));
    for (const CodeId code : block.code) {
      if (code_.insert(code).second) new_code_.push_back(code);
    }
  }
  drop_blocks();
}

std::vector<CodeId> Recorder::take_code(bool all) {
  if (all) new_code_.assign(code_.begin(), code_.end());
  return std::exchange(new_code_, {});
}

std::string start_record(const v1::Report& report, uint64_t now_ns) {
  v1::Record record;
  *record.mutable_start()->mutable_report() = report;
  record.mutable_start()->set_clock_ns(now_ns);
  record.mutable_start()->set_opstat_version(OPSTAT_RELEASE);
  return record.SerializeAsString();
}

std::string forgotten_record(uint32_t process) {
  v1::Record record = record_of(process);
  record.set_forgotten(true);
  return record.SerializeAsString();
}

std::string end_record(const std::vector<Caveat>& caveats) {
  v1::Process first;
  for (const Caveat& caveat : caveats) caveat.add_to(first);
  v1::Record record;
  *record.mutable_end()->mutable_notes() = first.notes();
  *record.mutable_end()->mutable_caveats() = first.caveats();
  return record.SerializeAsString();
}

}  // namespace opstat::profile
