#include "profile/attribute/inferences.h"

#include <opstat/abi.h>

#include <utility>

#include "os/check.h"

namespace opstat::profile {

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

void Inferences::begin(Thread& thread, uint32_t kind, uint64_t time) {
  OPSTAT_CHECK(!thread.inference);
  const bool ends_load = would_end_load(kind);
  if (ends_load) loads_ended_ |= bit(kind);
  thread.inference = {.id = next_id_++,
                      .first = ends_load || kind == OPSTAT_ITERATION_MODELS_FIRST,
                      .ends_load = ends_load,
                      .begin_ns = time,
                      .phase = thread.phase};
  open_.push_back(thread.inference->id);
  context_.sink.on_inference_begin(*thread.inference);
}

void Inferences::end(Thread& thread, uint64_t time, bool whole) {
  OPSTAT_CHECK(thread.inference);
  Inference inference = *std::exchange(thread.inference, std::nullopt);
  inference.end_ns = time;
  std::erase(open_, inference.id);
  // A mean leaves out an inference whose calls have missed their counts.
  const bool was_late = std::exchange(thread.inference_was_late, false);
  ended_.emplace_back(inference, whole && !was_late);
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
