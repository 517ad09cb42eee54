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

template <typename Callable>
Action action_of(const Callable& callable) {
  return {[](const void* it) { (*static_cast<const Callable*>(it))(); }, &callable};
}

void call_finally(Action body, Action last);

// Calls `body` and then `last`, and returns the result of `body`. If `body` throws, `last` runs and
// the exception goes on unchanged.
template <typename Body, typename Last>
auto finally(const Body& body, const Last& last) {
  decltype(body()) result{};
  const auto keep = [&] { result = body(); };
  call_finally(action_of(keep), action_of(last));
  return result;
}

}  // namespace opstat::adapters
