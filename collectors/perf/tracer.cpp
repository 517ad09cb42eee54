#include "collectors/perf/tracer.h"

#include <algorithm>

#include "collectors/perf/each_thread.h"
#include "os/procfs.h"

namespace opstat::collectors {

using profile::InputKind;

Result<Tracer> Tracer::open(EventOpener& opener, Setup setup, const Tracer* replaces) {
  const bool goes_on = replaces && replaces->setup_.options.adaptive;
  Tracer tracer(opener, std::move(setup), goes_on ? replaces->fault_rate_ : FaultRate(!replaces));
  const TraceOptions& options = tracer.setup_.options;
  if (!tracer.is_by_thread()) return tracer.open_for_cpus().map([&] { return std::move(tracer); });
  // Any thread's events show whether the kernel allows them, and the first may have ended.
  Result<Ring> ring = fail_errno("it ended before it could be counted", ESRCH);
  os::any_thread(options.pid, [&](uint32_t tid) {
    ring = tracer.open_thread(tid, options.launched ? tracer.setup_.ring_bytes : os::page_size(),
                              options.launched);
    return ring || ring.error().code != ESRCH;
  });
  if (!ring && tracer.setup_.waits_for_room && is_shortage(ring.error())) return tracer;
  if (!ring) return fail(ring.error());
  if (options.launched) tracer.keep(options.pid, std::move(*ring));
  return tracer;
}

Result<> Tracer::open_for_cpus() {
  const TraceOptions& options = setup_.options;
  std::vector<Tap> taps;
  for (size_t bytes = setup_.ring_bytes;; bytes /= 2) {
    const auto reset = [&] {
      taps.clear();
      for (const int cpu : os::online_cpus())
        taps.emplace_back(Tap::Setup{options, cpu, bytes, fault_rate_.period(), options.launched});
    };
    const auto open_one = [&](uint32_t tid) {
      Result<> opened;
      for (size_t index = 0; opened && index < taps.size(); ++index)
        opened = taps[index].add_thread(*opener_, tid);
      return opened;
    };
    reset();
    Result<> opened = *EachThread(options.pid).open(open_one, reset);
    if (opened) break;
    if (opened.error().code != ENOMEM || bytes <= os::page_size()) return opened;
  }
  for (Tap& tap : taps) {
    if (!options.launched) tap.enable(thins_faults());
    keep(static_cast<uint32_t>(rings_.size()), {std::move(tap)});
  }
  return {};
}

Result<Tracer::Ring> Tracer::open_thread(uint32_t tid, size_t ring_bytes, bool from_exec) {
  for (;; ring_bytes /= 2) {
    Tap tap({setup_.options, -1, ring_bytes, fault_rate_.period(), from_exec});
    const Result<> opened = tap.add_thread(*opener_, tid);
    if (opened) return Ring{std::move(tap)};
    if (opened.error().code != ENOMEM || ring_bytes <= os::page_size()) return fail(opened.error());
  }
}

void Tracer::keep(uint32_t key, Ring ring) {
  for (const int fd : ring.tap.wakers()) ring.watches.push_back(setup_.watch(fd));
  ring.stream = key;
  rings_.emplace(key, std::move(ring));
}

Result<bool> Tracer::follow(uint32_t tid, const std::function<bool()>& verify) {
  // The first threads tend to be the ones that load the model. Any ring grows if it overflows.
  const size_t share = rings_.size() < 4 ? 1 : rings_.size() < 32 ? 4 : 16;
  auto ring = open_thread(tid, std::max(setup_.ring_bytes / share, 4 * os::page_size()), false);
  if (!ring) return fail(ring.error());
  if (!verify()) return fail_errno("the thread has ended", ESRCH);
  ring->tap.enable(thins_faults());
  const bool runs = ring->tap.has_run();
  keep(tid, std::move(*ring));
  return runs;
}

void Tracer::set_quiet(bool quiet) {
  if (!std::exchange(is_quiet_, quiet) || quiet) return;
  for (auto& [tid, ring] : rings_) {
    if (std::exchange(ring.is_quiet, false)) ring.tap.set_doorbell(true);
  }
}

// Returns false if the thread has ended. The old events vouch for the id: they hang up if it has.
bool Tracer::enlarge(Ring& ring, uint32_t tid) {
  constexpr size_t kLargestBytes = size_t{4} << 20;
  const size_t bytes = std::min(4 * ring.tap.ring_bytes(), kLargestBytes);
  auto larger =
      bytes > ring.tap.ring_bytes() ? open_thread(tid, bytes, false) : fail("it is large");
  if (has_hung_up(ring.tap.wakers().front())) return false;
  if (!larger || larger->tap.ring_bytes() <= ring.tap.ring_bytes()) return true;
  ring.watches.clear();
  { const Tap old = std::exchange(ring.tap, std::move(larger->tap)); }
  ring.tap.enable(thins_faults());
  for (const int fd : ring.tap.wakers()) ring.watches.push_back(setup_.watch(fd));
  return true;
}

bool Tracer::drain_ring(Ring& ring, uint32_t& tid, const Consumer& consume, Pass& pass) {
  bool lives = true;
  const auto drained = ring.tap.drain([&](const Record& record) {
    const profile::Input& input = record.input;
    if (input.kind == InputKind::kThreadExit) fault_rate_.add_exit(input.time);
    if (record.sampled_id && input.kind == InputKind::kFault) fault_rate_.add(input.amount);
    if (is_by_thread()) {
      lives = lives && input.kind != InputKind::kThreadExit;
      if (input.kind == InputKind::kExec && !record.only_name) tid = input.tid;
      if (input.kind == InputKind::kThreadStart && is_quiet_ && !std::exchange(ring.is_quiet, true))
        ring.tap.set_doorbell(false);
    }
    consume(ring.stream, record);
  });
  pass.fullest = std::max(pass.fullest, drained.fullness);
  if (!drained.overflowed) return lives;
  Record loss;
  loss.input = {ring.tap.last_time(), 0, InputKind::kRecordLossBegin};
  consume(ring.stream, loss);
  if (is_by_thread() && lives) lives = enlarge(ring, tid);
  loss.input = {os::now_ns(), 0, InputKind::kRecordLossEnd};
  consume(ring.stream, loss);
  return lives;
}

bool Tracer::drain(const Consumer& consume, Pass& pass, os::Deadline deadline) {
  for (auto at = rings_.lower_bound(pass.next_ring); at != rings_.end();
       at = rings_.lower_bound(pass.next_ring)) {
    uint32_t tid = at->first;
    pass.next_ring = tid + 1;
    if (!drain_ring(at->second, tid, consume, pass)) {
      rings_.erase(at);
    } else if (tid != at->first) {  // by its exec, it has taken the first thread's id and place
      auto moved = rings_.extract(at);
      if (auto first = rings_.extract(tid)) drain_ring(first.mapped(), first.key(), consume, pass);
      moved.key() = tid;
      rings_.insert(std::move(moved));
    }
    if (deadline.has_passed()) return false;
  }
  adapt(consume);
  return true;
}

void Tracer::adapt(const Consumer& consume) {
  const uint64_t before = os::now_ns();
  if (!setup_.options.adaptive || !fault_rate_.update(before)) return;
  const bool thins = fault_rate_.thins();
  for (const auto& [key, ring] : rings_) ring.tap.set_thinning(thins);
  Record change;
  change.input = profile::Input::thinning(thins ? before : os::now_ns(), thins);
  consume(rings_.empty() ? 0 : rings_.begin()->second.stream, change);
}

void Tracer::stop_watching() {
  for (auto& [key, ring] : rings_) ring.watches.clear();
}

}  // namespace opstat::collectors
