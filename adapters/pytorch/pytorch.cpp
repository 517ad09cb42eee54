// Marks PyTorch's ops through at::addGlobalCallback, the hook that its own profiler uses.
//
// It finds two functions by name and includes none of PyTorch's headers, so that one binary serves
// whichever version the user has.
#include "adapters/pytorch/pytorch.h"

#include <dlfcn.h>
#include <opstat/opstat.h>

#include <cstdio>
#include <cstring>

namespace opstat::adapters {
namespace {

struct RecordFunction;

// An empty std::unique_ptr<at::ObserverContext>. Its destructor makes it be returned as one is.
struct NoContext {
  void* pointer = nullptr;
  ~NoContext() {}  // NOLINT(modernize-use-equals-default): it must not be trivial
};

// at::RecordFunctionCallback
struct Callback {
  NoContext (*start)(const RecordFunction&);
  void (*end)(const RecordFunction&, void*);
  double sampling_probability;
  bool scopes[10];
  bool needs_inputs_and_more[30];  // beyond its end, in case a later version's is longer
};

const char* (*name_of)(const RecordFunction*) = nullptr;

// "aten::conv2d" is of the type "conv2d".
opstat_op op_of(const RecordFunction& function) {
  const char* name = name_of(&function);
  const char* scope_end = name ? std::strstr(name, "::") : nullptr;
  return opstat_define(name, scope_end ? scope_end + 2 : "");
}

NoContext on_start(const RecordFunction& function) {
  opstat_begin(op_of(function));
  return {};
}

void on_end(const RecordFunction& function, void* /*context*/) { opstat_end(op_of(function)); }

}  // namespace

void start_pytorch(const char* library_path) {
  void* library = dlopen(library_path, RTLD_LAZY | RTLD_NOLOAD);
  if (!library || name_of) return;
  const auto add_callback = reinterpret_cast<uint64_t (*)(Callback)>(
      dlsym(library, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"));
  name_of = reinterpret_cast<decltype(name_of)>(dlsym(library, "_ZNK2at14RecordFunction4nameEv"));
  if (!add_callback || !name_of) {
    static_cast<void>(std::fprintf(
        stderr,
        "opstat: %s lacks the profiling hooks of PyTorch 1.13 and later; its ops are not marked\n",
        library_path));
    return;
  }
  Callback callback{on_start, on_end, 1.0, {}, {}};
  for (bool& scope : callback.scopes) scope = true;
  add_callback(callback);
}

}  // namespace opstat::adapters
