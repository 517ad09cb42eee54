// Puts a wrapper between a module and a function that it calls.
//
// A preloaded function of the same name would do that too, but it could not know which function its
// caller meant: a Python process often holds several OpenMP runtimes, and mixing two gives wrong
// results. So each slot gets a stub that remembers the function that the loader chose.
#pragma once

#include <array>
#include <utility>

#include "adapters/loader/module.h"

namespace opstat::adapters {

// The functions behind the stubs of one wrapper. Only the lock for hooking guards it, which is
// enough: an entry is written before any slot leads to its stub.
struct Originals {
  static constexpr size_t kMost = 32;

  // Returns the entry's index. When all are taken, those of unloaded libraries are used again.
  std::optional<size_t> remember(void* function) {
    for (size_t index = 0; function && index < 2 * kMost; ++index) {
      void*& entry = functions[index % kMost];
      if (!entry || entry == function || (index >= kMost && !Module::at(entry))) {
        entry = function;
        return index % kMost;
      }
    }
    return std::nullopt;
  }

  std::array<void*, kMost> functions{};
};

// A wrapper takes the original function, and then its arguments.
template <auto kWrapper>
class Hook;

template <typename Result, typename... Arguments,
          Result (*kWrapper)(Result (*)(Arguments...), Arguments...)>
class Hook<kWrapper> {
 public:
  static bool install(const Module& module, const Import& import) {
    module.bind(import);  // so that the slot has the same function if the hook is taken out
    return install(module, import.slot, module.target_of(import));
  }

  static bool install(const Module& module, void** slot, void* original) {
    constexpr auto kStubs = stubs(std::make_index_sequence<Originals::kMost>());
    const std::optional<size_t> index = originals.remember(original);
    return index && module.store(slot, reinterpret_cast<void*>(kStubs[*index]));
  }

 private:
  using Function = Result (*)(Arguments...);

  __attribute__((noinline)) static Result call(size_t index, Arguments... arguments) {
    return kWrapper(reinterpret_cast<Function>(originals.functions[index]), arguments...);
  }
  template <size_t... kIndices>
  static constexpr std::array<Function, sizeof...(kIndices)> stubs(
      std::index_sequence<kIndices...> /*all*/) {
    return {[](Arguments... arguments) { return call(kIndices, arguments...); }...};
  }

  static inline Originals originals;
};

}  // namespace opstat::adapters
