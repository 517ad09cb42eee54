#include "profile/attribute/held_samples.h"

namespace opstat::profile {

void HeldSamples::add(const Sample& sample, OpId op, uint64_t serial) {
  constexpr size_t kMostCalls = 1024;
  if (!placeholders_.contains(op)) return sink_.on_sample(sample);
  Held& held = calls_.try_emplace(serial, Held{sample.path, sample.inference}).first->second;
  ++held.samples[{sample.code, sample.event, sample.amount}];
  if (calls_.size() > kMostCalls) release(calls_.begin());
}

void HeldSamples::on_call_named(uint64_t serial, OpId placeholder, PathId path) {
  placeholders_.insert(placeholder);
  const auto call = calls_.find(serial);
  if (call == calls_.end()) return;
  call->second.path = path;
  release(call);
}

void HeldSamples::release_inference(InferenceId inference) {
  for (auto call = calls_.begin(); call != calls_.end();)
    call = call->second.inference == inference ? release(call) : std::next(call);
}

void HeldSamples::release_all() {
  while (!calls_.empty()) release(calls_.begin());
}

HeldSamples::Calls::iterator HeldSamples::release(Calls::iterator call) {
  const Held& held = call->second;
  for (const auto& [key, count] : held.samples) {
    const auto [code, event, amount] = key;
    for (size_t each = 0; each < count; ++each)
      sink_.on_sample({held.path, code, event, held.inference, amount});
  }
  return calls_.erase(call);
}

}  // namespace opstat::profile
