#include "adapters/loader/changes.h"

#include <array>
#include <atomic>

#include "adapters/common/buffer.h"

namespace opstat::adapters {
namespace {

struct Change {
  void** slot = nullptr;
  void* before = nullptr;
  void* after = nullptr;
  void (*put_in)(bool) = nullptr;
};

enum class Presence : uint8_t { kPreloaded, kIn, kOut };

std::atomic<Presence> presence = Presence::kPreloaded;
Buffer<Change> changes;

// A slot that another tool has rewritten since is left to that tool.
void apply(const Change& change, bool in) {
  if (change.put_in) return change.put_in(in);
  const std::optional<Module> module = Module::at(change.slot);
  if (module && *change.slot == (in ? change.before : change.after))
    module->store_for_good(change.slot, in ? change.after : change.before);
}

}  // namespace

bool is_loaded_late() { return presence != Presence::kPreloaded; }
bool changes_are_out() { return presence.load(std::memory_order_relaxed) == Presence::kOut; }

void put_changes_in(bool in) {
  const Presence wanted = in ? Presence::kIn : Presence::kOut;
  if (presence.exchange(wanted) == wanted) return;
  for (size_t index = 0; index < changes.size(); ++index)
    apply(changes.begin()[in ? index : changes.size() - 1 - index], in);
}

void remember_change(const Module& module, void** slot, void* before) {
  if (!is_loaded_late()) return;
  if (!has_changed(module)) module.keep_loaded();
  changes.append(std::array{Change{.slot = slot, .before = before, .after = *slot}});
}

void remember_change(void (*put_in)(bool)) {
  if (is_loaded_late()) changes.append(std::array{Change{.put_in = put_in}});
}

bool has_changed(const Module& module) {
  return std::ranges::any_of(changes, [&](const Change& each) { return module.holds(each.slot); });
}

}  // namespace opstat::adapters
