#include "profile/attribute/inferences.h"

#include <opstat/abi.h>

#include <utility>

#include "os/check.h"
#include "os/text.h"

namespace opstat::profile {
namespace {

void end_part(Thread& thread, uint64_t time) {
  std::vector<Inference::Part>& parts = thread.inference->parts;
  const auto find = [&](LabelId phase) {
    return std::ranges::find(parts, phase, &Inference::Part::phase);
  };
  LabelId phase = thread.part.phase;
  if (find(phase) == parts.end() && parts.size() >= Inference::kMostPhases) phase = kOtherLabel;
  if (find(phase) == parts.end()) parts.push_back({phase});
  find(phase)->wall_ns += minus_or_zero(time, std::exchange(thread.part_begin_ns, time));
  find(phase)->tokens += thread.part.tokens;
}

}  // namespace

InferenceId Inferences::of_call(const Thread& thread, size_t depth) const {
  for (size_t index = thread.stack.has_help() ? depth : 0; index-- > 0;) {
    const Frame& frame = thread.stack.at(index);
    if (frame.kind == Frame::Kind::kHelp) return frame.inference;
  }
  return of_thread(thread);
}

bool Inferences::would_end_load(uint32_t kind) const {
  return (kind == OPSTAT_ITERATION_FIRST || kind == OPSTAT_ITERATION_PROGRAMS_FIRST) &&
         !has(loads_ended_, kind);
}

void Inferences::begin(Thread& thread, const Input& marker) {
  OPSTAT_CHECK(!thread.inference);
  const uint32_t kind = marker.inference_kind();
  const uint64_t time = marker.time;
  const bool ends_load = would_end_load(kind);
  if (ends_load) {
    loads_ended_ |= bit(kind);
    for (auto& [tid, each] : threads_.all()) each.begins_inferences = false;
  }
  thread.begins_inferences = true;
  thread.part = {thread.phase};
  thread.part_begin_ns = time;
  thread.inference = {.id = next_id_++,
                      .first = ends_load || kind == OPSTAT_ITERATION_MODELS_FIRST,
                      .ends_load = ends_load,
                      .begin_ns = time,
                      .phase = thread.phase,
                      .series = marker.series()};
  open_.push_back({thread.inference->id});
  context_.sink.on_inference_begin(*thread.inference);
}

void Inferences::end(Thread& thread, uint64_t time, bool whole) {
  OPSTAT_CHECK(thread.inference);
  if (!thread.inference->parts.empty()) end_part(thread, time);
  Inference inference = *std::exchange(thread.inference, std::nullopt);
  inference.end_ns = time;
  if (!inference.request.empty()) inference.request = os::valid_utf8(inference.request);
  const auto open = std::ranges::find(open_, inference.id, &Open::id);
  inference.cpu_wait_ns =
      open->cpu_wait_ns + (open->preempted_threads ? minus_or_zero(time, open->waits_since_ns) : 0);
  open_.erase(open);
  // A mean leaves out an inference whose calls have missed their counts.
  const bool was_late = std::exchange(thread.inference_was_late, false);
  ended_.emplace_back(std::move(inference), whole && !was_late);
}

void Inferences::change_phase(Thread& thread, LabelId phase, uint64_t time) {
  end_part(thread, time);
  thread.part = {phase};
  context_.sink.on_phase(thread.inference->id, phase);
}

void Inferences::add_tokens(Thread& thread, uint32_t tokens, bool from_adapter) {
  if (!thread.inference || (from_adapter && thread.states_tokens)) return;
  if (!from_adapter && !std::exchange(thread.states_tokens, true)) {
    thread.inference->tokens = thread.part.tokens = 0;
    for (Inference::Part& part : thread.inference->parts) part.tokens = 0;
  }
  thread.inference->tokens += tokens;
  thread.part.tokens += tokens;
}

void Inferences::add_to_request(Thread& thread, const std::string& text) {
  if (thread.inference && thread.inference->request.size() < OPSTAT_MAX_REQUEST_BYTES)
    thread.inference->request += text;
}

void Inferences::begin_cpu_wait(InferenceId id) {
  const auto open = std::ranges::find(open_, id, &Open::id);
  if (open != open_.end() && open->preempted_threads++ == 0) open->waits_since_ns = context_.now;
}

void Inferences::end_cpu_wait(InferenceId id) {
  const auto open = std::ranges::find(open_, id, &Open::id);
  if (open != open_.end() && --open->preempted_threads == 0)
    open->cpu_wait_ns += context_.now - open->waits_since_ns;
}

bool Inferences::is_helped(InferenceId id) const {
  return std::ranges::any_of(threads_.helpers(), [&](const Thread* helper) {
    return helper->stack
        .find([&](const Frame& frame) {
          return frame.kind == Frame::Kind::kHelp && frame.inference == id;
        })
        .has_value();
  });
}

void Inferences::release() {
  constexpr uint64_t kLongestAfterlifeNs = 1'000'000'000;
  std::erase_if(ended_, [&](const auto& entry) {
    const auto& [inference, whole] = entry;
    if (context_.now < inference.end_ns + kLongestAfterlifeNs && is_helped(inference.id))
      return false;
    context_.sink.on_inference_end(inference, whole);
    return true;
  });
}

}  // namespace opstat::profile
