// Stock builds of ONNX Runtime are made without the callbacks for its pools. But every parallel
// loop goes through one of two virtual functions of the pool, so this replaces those.
#include "adapters/onnxruntime/pool.h"

#include "adapters/loader/hook.h"
#include "adapters/pools/region.h"

namespace opstat::adapters::ort {
namespace {

// libstdc++'s std::function<void(unsigned)>, which a callee gets by its address.
struct Function {
  enum Request : int { kGetType, kGetObject, kCopy, kDestroy };

  const void* object[2];
  bool (*manage)(Function& to, const Function& from, Request request);
  void (*invoke)(const Function& function, unsigned&& part);
};

// The caller's function lives until the loop has ended, and so does this.
struct Loop {
  Function with_markers() const {
    const auto manage = [](Function& to, const Function& from, Function::Request request) {
      if (request != Function::kDestroy)
        to.object[0] = request == Function::kCopy ? from.object[0] : nullptr;
      return false;
    };
    const auto invoke = [](const Function& function, unsigned&& part) {
      const Loop& loop = *static_cast<const Loop*>(function.object[0]);
      loop.region.take_part([&] { loop.body.invoke(loop.body, unsigned{part}); });
    };
    return {{this}, manage, invoke};
  }

  const Function& body;
  Region region{};
};

void on_loop(void (*original)(void*, Function*, unsigned, ptrdiff_t), void* pool, Function* body,
             unsigned parts, ptrdiff_t block) {
  const Loop loop{*body};
  Function marked = loop.with_markers();
  original(pool, &marked, parts, block);
}

void on_loop_in_section(void (*original)(void*, void*, Function*, unsigned, ptrdiff_t), void* pool,
                        void* section, Function* body, unsigned parts, ptrdiff_t block) {
  const Loop loop{*body};
  Function marked = loop.with_markers();
  original(pool, section, &marked, parts, block);
}

}  // namespace

bool mark_pools(const Module& runtime) {
  // Of ExtendedThreadPoolInterface. The last two are about spinning, and older versions lack them.
  constexpr size_t kRunInParallelSection = 9;
  constexpr size_t kRunInParallel = 10;
  constexpr size_t kFunctions = 15;
  bool uses_libstdcxx = false;
  runtime.for_each_import([&](const Import& import) {
    uses_libstdcxx = uses_libstdcxx || import.name == "_ZSt25__throw_bad_function_callv";
  });
  const std::span<void*> table =
      runtime.virtual_functions("N11onnxruntime11concurrency15ThreadPoolTemplINS_3EnvE");
  if (!uses_libstdcxx || (table.size() != kFunctions && table.size() != kFunctions - 2))
    return false;
  const std::optional<Module> owner = Module::at(table[kRunInParallel]);
  if (!owner || owner->is_called("libopstat")) return owner.has_value();  // it is marked already
  return Hook<on_loop_in_section>::install(runtime, &table[kRunInParallelSection],
                                           table[kRunInParallelSection]) &&
         Hook<on_loop>::install(runtime, &table[kRunInParallel], table[kRunInParallel]);
}

}  // namespace opstat::adapters::ort
