// For a process that loads this library while it runs, as opstat.profile() does.
#pragma once

#include "adapters/common/choice.h"

namespace opstat::adapters {

// Shows a library that is being loaded to the adapters, if a block is open.
void on_late_load(const void* address);

// With 1 it hooks all that is loaded, and whatever is loaded from then on. With 0 it takes every
// hook out. The first call must come before the library is made global.
OPSTAT_EXPORT void opstat_hook_late(int in);
// In a forked child. It takes no lock, since the thread that held one is gone.
OPSTAT_EXPORT void opstat_unhook_child();

}  // namespace opstat::adapters
