// Ends what an adapter has begun, even if the runtime throws an exception through the adapter.
//
// The adapters' library links neither libstdc++ nor libgcc_s, so unwinding runs no destructor in
// it.
#pragma once

namespace opstat::adapters {

struct Action {
  void (*run)(const void* context);
  const void* context;
};

void call_finally(Action body, Action last);

// Calls `body` and then `last`. If `body` throws, `last` runs and the exception goes on unchanged.
template <typename Body, typename Last>
void finally(const Body& body, const Last& last) {
  call_finally({[](const void* it) { (*static_cast<const Body*>(it))(); }, &body},
               {[](const void* it) { (*static_cast<const Last*>(it))(); }, &last});
}

}  // namespace opstat::adapters
