// What the adapters have changed in the process. opstat.profile() takes it all out at the end of
// each block, and puts it back for the next, so that no adapter has to hook a library twice.
//
// A change is one aligned store, and this library is never unloaded. So a thread that is inside a
// wrapper, or about to enter one, comes to no harm from either.
#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters {

enum class Presence : uint8_t {
  kIn,
  kOut,
  // Any lock may then be held by a thread that is gone, so none may be taken.
  kOutAfterFork,
};

// False in a preloaded library, which keeps no list.
bool is_loaded_late();
// True between two blocks, and before the first.
bool changes_are_out();
// The first call also makes is_loaded_late true.
void set_presence(Presence wanted);

// The slot is in the module, which this keeps loaded.
void remember_change(const Module& module, void** slot, void* before);
// For a change that is not in a slot, and that is in when this is called.
void remember_change(void (*set)(Presence));
bool has_changed(const Module& module);

}  // namespace opstat::adapters
