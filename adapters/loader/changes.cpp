#include "adapters/loader/changes.h"

#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

namespace opstat::adapters {
namespace {

// Changes are linked and never move, so a fork in the midst of adding one leaves a whole list.
struct Change {
  std::optional<Module> module{};  // to find it by the slot would take the dynamic loader's lock
  void** slot = nullptr;
  void* before = nullptr;
  void* after = nullptr;
  void (*set)(Presence) = nullptr;
  Change* earlier = nullptr;
  Change* later = nullptr;
};

std::atomic<bool> is_late = false;
std::atomic<bool> are_out = false;
std::atomic<Change*> latest_change = nullptr;

void add_change(const Change& change) {
  void* memory = std::malloc(sizeof change);
  if (!memory) return;
  auto* added = new (memory) Change(change);
  added->earlier = latest_change;
  latest_change = added;
}

// A slot that another tool has rewritten since is left to that tool.
void apply(const Change& change, Presence wanted) {
  const bool in = wanted == Presence::kIn;
  if (!change.module) return change.set(wanted);
  if (*change.slot == (in ? change.before : change.after))
    change.module->store_for_good(change.slot, in ? change.after : change.before);
}

}  // namespace

bool is_loaded_late() { return is_late; }
bool changes_are_out() { return are_out.load(std::memory_order_relaxed); }

// They go out from the latest to the first, and in from the first to the latest.
void set_presence(Presence wanted) {
  const bool out = wanted != Presence::kIn;
  const bool were_out = are_out.exchange(out);
  is_late = true;
  if (were_out == out) return;
  Change* first = nullptr;
  for (Change* change = latest_change; change; change = change->earlier) {
    change->later = std::exchange(first, change);
    if (out) apply(*change, wanted);
  }
  for (const Change* change = first; change && !out; change = change->later) apply(*change, wanted);
}

void remember_change(const Module& module, void** slot, void* before) {
  if (!is_loaded_late()) return;
  if (!has_changed(module)) module.keep_loaded();
  add_change({.module = module, .slot = slot, .before = before, .after = *slot});
}

void remember_change(void (*set)(Presence)) {
  if (is_loaded_late()) add_change({.set = set});
}

bool has_changed(const Module& module) {
  for (const Change* change = latest_change; change; change = change->earlier) {
    if (module.holds(change->slot)) return true;
  }
  return false;
}

}  // namespace opstat::adapters
