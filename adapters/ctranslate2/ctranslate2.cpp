// Marks CTranslate2's layers, the kernels in them, and the passes of its encoders and decoders.
//
// The makers build it without its profiler. But the library calls its own C++ functions through
// slots, and a layer's constructor is given the layer's path, as "encoder/layer_0/ffn/linear_1".
#include <dlfcn.h>
#include <opstat/adapter.h>

#include <climits>
#include <utility>

#include "adapters/common/budget.h"
#include "adapters/common/choice.h"
#include "adapters/common/finally.h"
#include "adapters/common/hook_cost.h"
#include "adapters/ctranslate2/functions.h"
#include "adapters/ctranslate2/layers.h"
#include "adapters/ctranslate2/tensors.h"
#include "adapters/pools/known.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace ctranslate2 {
namespace {

// An integer, a pointer or a reference. Passing a function more than it takes does no harm, and
// nor does passing on the result of one that has none.
using Word = const void*;

struct Arguments {
  const Tensor& tensor(size_t index) const { return *static_cast<const Tensor*>(words[index]); }

  std::array<Word, 21> words;  // from `this` on
  std::array<double, 4> reals;
};

// One overload of a Function, or a constructor of its class.
struct Hooked {
  const Function* function;
  void* original;
  bool constructs;
  bool takes_tensor;          // as its first argument
  bool reorders_beams;        // its third argument is the number of beams
  std::atomic<opstat_op> op;  // named by the class
};

// Written under the loader's lock, each before a slot leads to its stub.
std::array<Hooked, 160> hooks;
size_t hook_count = 0;
bool has_marked_pool = false;

struct Thread {
  const Function* open = nullptr;
  uint64_t beams = 1;  // of each sequence in the decoder's next step
};
thread_local Thread thread;

Word on_call(Hooked& hook, const Arguments& arguments);

template <size_t>
using WordAt = Word;

template <typename Indices>
struct Signature;

template <size_t... kAt>
struct Signature<std::index_sequence<kAt...>> {
  template <size_t kHook>
  static Word stub(WordAt<kAt>... words, double a, double b, double c, double d) {
    return enter(words..., &hooks[kHook], a, b, c, d);
  }
  __attribute__((noinline)) static Word enter(WordAt<kAt>... words, Hooked* hook, double a,
                                              double b, double c, double d) {
    return on_call(*hook, {{words...}, {a, b, c, d}});
  }
  static Word pass_on(const Hooked& hook, const Arguments& arguments) {
    const auto [a, b, c, d] = arguments.reals;
    return reinterpret_cast<decltype(&stub<0>)>(hook.original)(arguments.words[kAt]..., a, b, c, d);
  }
};
using Any = Signature<std::make_index_sequence<std::tuple_size_v<decltype(Arguments::words)>>>;

template <size_t... kHooks>
void* stub_of(size_t hook, std::index_sequence<kHooks...> /*all*/) {
  constexpr std::array kStubs{&Any::stub<kHooks>...};
  return reinterpret_cast<void*>(kStubs[hook]);
}

opstat_op op_of_class(Hooked& hook) {
  if (const opstat_op known = hook.op) return known;
  const Function& function = *hook.function;
  const Text<> name(function.space, *function.space ? "::" : "", function.type,
                    *function.method ? "::" : "", function.method);
  const opstat_op op = opstat_define(name.c_str(), function.type);
  if (function.kind == Kind::kKernel || function.kind == Kind::kProduct)
    opstat_set_role(op, OPSTAT_KERNEL);
  if (has_marked_pool) opstat_set_marked_pool(op);
  return hook.op = op;
}

Word mark(const Hooked& hook, const Arguments& arguments, opstat_op op) {
  if (hook.takes_tensor) {
    op = hook.function->kind == Kind::kProduct
             ? with_factors(op, arguments.tensor(1), arguments.tensor(2))
             : with_input(op, arguments.tensor(1));
  }
  const Function* outer = std::exchange(thread.open, hook.function);
  if (!marks_ops) op = 0;
  opstat_begin(op);
  hook_cost.stop();
  return finally([&] { return Any::pass_on(hook, arguments); },
                 [&] {
                   const TimedHook timed;
                   opstat_end(op);
                   thread.open = outer;
                 });
}

// Every inference begins and ends here.
Word infer(const Hooked& hook, const Arguments& arguments, const Layer& layer) {
  const char* phase = "encoder";
  uint64_t tokens = 0;
  const uint64_t beams = std::exchange(thread.beams, 1);
  if (hook.function->kind == Kind::kDecoder && hook.takes_tensor) {
    const Sizes sizes = arguments.tensor(1).sizes();
    phase = sizes.size() > 1 ? "prefill" : "decode";
    tokens = product(sizes) / (sizes.size() > 1 ? 1 : beams);
  }
  opstat_phase(phase);
  const bool is_step = std::string_view(phase) == "decode";
  begin_inference(plan_inference({Hash().number(layer.op), tokens, !is_step}),
                  layer.model && layer.model->starts());
  if (tokens > 0) opstat_inference_tokens(static_cast<uint32_t>(tokens));
  return finally([&] { return mark(hook, arguments, layer.op); },
                 [] {
                   end_inference();
                   opstat_phase("");
                 });
}

Word construct(const Hooked& hook, const Arguments& arguments) {
  const Word object = arguments.words[0];
  // A std::string starts with the address of its text, in both of libstdc++'s layouts.
  const char* path = *static_cast<const char* const*>(arguments.words[2]);
  const opstat_op op = add_layer(object, hook.function->type, arguments.words[1], path);
  if (has_marked_pool) opstat_set_marked_pool(op);
  return Any::pass_on(hook, arguments);
}

Word on_call(Hooked& hook, const Arguments& arguments) {
  const Function& function = *hook.function;
  if (hook.constructs) return construct(hook, arguments);
  // One overload calls another.
  if (thread.open == &function) return Any::pass_on(hook, arguments);
  if (hook.reorders_beams)
    thread.beams = std::max<uint64_t>(reinterpret_cast<uintptr_t>(arguments.words[3]), 1);

  const bool is_inference = function.kind == Kind::kEncoder || function.kind == Kind::kDecoder;
  if (!marks_ops) return Any::pass_on(hook, arguments);
  if (!is_inference) hook_cost.start();
  Layer layer;
  if (is_inference || function.kind == Kind::kLayer)
    layer = find_layer(arguments.words[0], function.type);
  if (!layer.op) layer.op = op_of_class(hook);
  return is_inference ? infer(hook, arguments, layer) : mark(hook, arguments, layer.op);
}

bool skip(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

Text<96> mangled(const char* word) {
  return *word ? Text<96>(std::strlen(word), word) : Text<96>();
}

Text<96> mangled_class(const Function& function) {
  return Text<96>("11ctranslate2", mangled(function.space).c_str(), mangled(function.type).c_str());
}

// Returns the stub for the function with this mangled name, or null if it is no part of `function`.
void* stub_for(const Function& function, std::string_view name, auto&& find_original) {
  if (!(skip(name, "_ZNK") || skip(name, "_ZN")) || !skip(name, mangled_class(function).c_str()))
    return nullptr;
  const bool constructs = skip(name, "C1E") || skip(name, "C2E");
  if (constructs ? !skip(name, "RKNS_6models5ModelERK") ||
                       !(name.starts_with("NSt7__cxx1112basic_string") || name.starts_with("Ss"))
                 : !skip(name, *function.method ? mangled(function.method).c_str() : "cl") ||
                       !skip(name, "E"))
    return nullptr;
  void* original = find_original();
  if (!original || hook_count == hooks.size()) return nullptr;
  Hooked& hook = hooks[hook_count];
  hook.function = &function;
  hook.original = original;
  hook.constructs = constructs;
  hook.takes_tensor = name.starts_with(function.kind == Kind::kProduct ? "RKNS_11StorageViewES4_"
                                                                       : "RKNS_11StorageViewE");
  hook.reorders_beams = std::string_view(function.method) == "update_state" &&
                        name.find("_lPK") != std::string_view::npos;
  return stub_of(hook_count++, std::make_index_sequence<std::tuple_size_v<decltype(hooks)>>());
}

void hook_function(const Module& library, const Function& function) {
  const Text<96> type = mangled_class(function);
  library.for_each_import([&](const Import& import) {
    if (import.name.find(type.c_str()) > std::strlen("_ZNK")) return;
    library.store(import.slot,
                  stub_for(function, import.name, [&] { return library.target_of(import); }));
  });
  // Its table of virtual functions starts with an offset and the type's information.
  Dl_info found{};
  void* entry = nullptr;
  auto* table = static_cast<void**>(library.symbol(Text<>("_ZTVN", type.c_str(), "E").c_str()));
  if (table && dladdr1(table, &found, &entry, RTLD_DL_SYMENT) && entry) {
    const size_t slots = static_cast<const ElfW(Sym)*>(entry)->st_size / sizeof(void*);
    for (void** slot = table + 2; slot < table + slots; ++slot) {
      if (dladdr(*slot, &found) && found.dli_saddr == *slot && found.dli_sname)
        library.store(slot, stub_for(function, found.dli_sname, [&] { return *slot; }));
    }
  }
}

// The library states its version only in its file's name.
Text<32> version_of(const Module& library) {
  std::array<char, PATH_MAX> path{};
  if (!realpath(library.path(), path.data())) return Text<32>();
  return Text<32>(split_at(file_name(path.data()), ".so.").second);
}

bool is_understood(std::string_view version) {
  return skip(version, "4.") && split_at(version, ".").first.size() == 1;
}

bool calls_itself_through_slots(const Module& library) {
  bool found = false;
  library.for_each_import([&](const Import& import) {
    found = found || import.name.starts_with("_ZN11ctranslate26layers18TransformerDecoder6decodeE");
  });
  return found;
}

}  // namespace
}  // namespace ctranslate2

void hook_ctranslate2(const Module& library) {
  using namespace ctranslate2;
  const Text<32> version = version_of(library);
  if (hook_count > 0 || !is_understood(version.c_str()) || !calls_itself_through_slots(library)) {
    complain(library.path(),
             " is not a CTranslate2 that opstat understands, as the wheels of 4.0 to 4.9 are, or "
             "is the second in this process; it is not marked");
    return;
  }
#ifdef __x86_64__  // on Arm it multiplies with Ruy, which has a pool of its own
  has_marked_pool = starts_openmp_regions(library) && !has_unmarked_blas(library);
#endif
  for (const Function& function : kFunctions) hook_function(library, function);
  opstat_runtime("CTranslate2", version.c_str());
}

}  // namespace opstat::adapters
