#include "client/capture/generated_code.h"

#include "client/model/local_process.h"
#include "os/clock.h"

namespace opstat::client {
namespace {

constexpr size_t kMostCopiedBytes = size_t{64} << 20;

using Places = google::protobuf::RepeatedPtrField<v1::Code>;

bool is_generated(const v1::Code& code) { return code.file() == "[generated]"; }

bool decode_places(CodeCopy& copy, Places& places) {
  constexpr uint64_t kFreshNs = 100 * os::kMillisecond;
  if (std::ranges::none_of(places, is_generated)) return false;
  if (const uint64_t now = os::now_ns(); now > copy.updated_ns() + kFreshNs) copy.update(now);
  for (v1::Code& code : places) {
    const auto found = is_generated(code) ? copy.around(code.address()) : std::nullopt;
    if (!found) continue;
    code.set_decoded(true);
    code.set_isa(std::string(found->isa));
    code.set_type(std::string(found->type));
  }
  return true;
}

// Copying gets 0.25% of a CPU. Up to 1% is allowed where that would miss a brief program's kernels.
uint64_t pause_after(uint64_t cost_ns) {
  return std::max(
      {20 * os::kMillisecond, std::min(400 * cost_ns, 250 * os::kMillisecond), 100 * cost_ns});
}

}  // namespace

GeneratedCode::GeneratedCode(int memory_fd) : room_(kMostCopiedBytes), memory_fd_(memory_fd) {}

bool GeneratedCode::complete(v1::Record& record) {
  if (!record.has_state() && !record.has_places() && !record.has_forgotten()) return false;
  const std::lock_guard lock(mutex_);
  if (record.has_forgotten()) copies_.erase(record.process());
  if (const v1::Process& process = record.state().process(); process.running()) {
    copies_.try_emplace(record.process(), local_pid_of(process), process.id(), room_, memory_fd_);
    // Not sooner: the command must be forked before there is any thread.
    if (!copier_.joinable())
      copier_ = std::jthread([this](const std::stop_token& stop) { keep_copying(stop); });
  }
  const auto found = copies_.find(record.process());
  return record.has_places() && found != copies_.end() &&
         decode_places(found->second, *record.mutable_places()->mutable_code());
}

void GeneratedCode::keep_copying(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "copy-code");
  std::unique_lock lock(mutex_);
  for (uint64_t spent_ns = 0; !stop.stop_requested();) {
    for (auto& [number, copy] : copies_) copy.update(os::now_ns());
    const uint64_t before_ns = std::exchange(spent_ns, os::now_ns(CLOCK_THREAD_CPUTIME_ID));
    never_.wait_for(lock, stop, std::chrono::nanoseconds(pause_after(spent_ns - before_ns)),
                    [] { return false; });
  }
}

void decode_generated_code(v1::Report& report) {
  for (v1::Process& process : *report.mutable_processes()) {
    if (!process.running()) continue;
    size_t room = kMostCopiedBytes;
    CodeCopy copy(local_pid_of(process), process.id(), room);
    decode_places(copy, *process.mutable_code());
  }
}

}  // namespace opstat::client
