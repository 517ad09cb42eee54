// Gives every session of a libonnxruntime.so opstat's provider, and has every run profiled.
//
// The API is a table of functions. Changing the table itself reaches every caller, also one that
// finds it by dlsym. _opstat_adapters/onnxruntime.py does the same for Python, which goes around
// it.
#include <opstat/adapter.h>
#include <pthread.h>

#include <atomic>

#include "adapters/loader/hook.h"
#include "adapters/onnxruntime/api.h"
#include "adapters/onnxruntime/provider.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace {

using namespace ort;

void** api = nullptr;
// Then the profiler is called anyway, and the runtime would warn of each run that asked too.
std::atomic<bool> sessions_are_profiled = false;

bool succeeds(Status* status) {
  if (!status) return true;
  complain("this ONNX Runtime session's nodes are not marked: ", kErrorMessage(api, status));
  kReleaseStatus(api, status);
  return false;
}

void* find_device(void* environment) {
  void** devices = nullptr;
  size_t count = 0;
  if (!succeeds(kGetProviderDevices(api, environment, &devices, &count))) return nullptr;
  void** found = std::find_if(devices, devices + count, [](const void* device) {
    return std::strcmp(kProviderNameOfDevice(api, device), kProviderName) == 0;
  });
  return found == devices + count ? nullptr : *found;
}

bool add_provider(void* environment, void* options) {
  static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;
  const std::optional<Module> own = Module::at(&api);
  pthread_mutex_lock(&registering);
  void* device = find_device(environment);
  if (!device && succeeds(kRegisterProviderLibrary(api, environment, kProviderName, own->path())))
    device = find_device(environment);
  pthread_mutex_unlock(&registering);
  return device &&
         succeeds(kAppendProvider(api, options, environment, &device, 1, nullptr, nullptr, 0));
}

// With a copy of the options, which the program may use again.
template <typename Create>
Status* create_session(void* environment, const void* given, Create&& create) {
  void* options = nullptr;
  const bool ready = environment &&
                     succeeds(given ? kCloneSessionOptions(api, given, &options)
                                    : kCreateSessionOptions(api, &options)) &&
                     add_provider(environment, options);
  Status* status = create(ready ? options : given);
  if (options) kReleaseSessionOptions(api, options);
  if (!status || !ready) return status;
  // The provider may be the cause, as when the program has added every device that is listed.
  kReleaseStatus(api, status);
  return create(given);
}

template <typename... Rest>
Status* on_session_from_file(Status* (*original)(void*, const char*, const void*, Rest...),
                             void* environment, const char* path, const void* given, Rest... rest) {
  opstat_onnxruntime_expect(path, nullptr, 0);
  return create_session(environment, given, [&](const void* options) {
    return original(environment, path, options, rest...);
  });
}

template <typename... Rest>
Status* on_session_from_memory(Status* (*original)(void*, const char*, size_t, const void*,
                                                   Rest...),
                               void* environment, const char* model, size_t bytes,
                               const void* given, Rest... rest) {
  opstat_onnxruntime_expect(nullptr, model, model ? bytes : 0);
  return create_session(environment, given, [&](const void* options) {
    return original(environment, model, bytes, options, rest...);
  });
}

Status* on_session_profiling(Status* (*original)(void*, const char*), void* options,
                             const char* prefix) {
  if (!sessions_are_profiled.exchange(true)) {
    opstat_note(
        "The program profiles an ONNX Runtime session itself, so only sessions that it profiles "
        "are marked.");
  }
  return original(options, prefix);
}

// From the start, so that a program's own choice of a file comes later and holds.
Status* on_new_run_options(Status* (*original)(void**), void** options) {
  Status* status = original(options);
  return status || sessions_are_profiled ? status : kEnableRunProfiling(api, *options, kNoFile);
}

Status* on_no_run_profiling(Status* (*original)(void*), void* options) {
  return sessions_are_profiled ? original(options) : kEnableRunProfiling(api, options, kNoFile);
}

template <bool kIsAsynchronous, typename... Rest>
Status* on_run(Status* (*original)(void*, const void*, Rest...), void* session, const void* options,
               Rest... rest) {
  static std::atomic<void*> usual = nullptr;
  const bool is_ours = !options && !sessions_are_profiled;
  if (enter_onnxruntime_run(session, 0, is_ours && !kIsAsynchronous) && is_ours) {
    if (void* made = nullptr; !usual && succeeds(kCreateRunOptions(api, &made))) usual = made;
    options = usual;
  }
  Status* status = original(session, options, rest...);
  leave_onnxruntime_run();
  return status;
}

bool is_new_enough(std::string_view version) {
  const auto [major, rest] = split_at(version, ".");
  uint32_t minor = 0;
  std::from_chars(rest.data(), rest.data() + rest.size(), minor);
  return major == "1" && minor >= kVersion;
}

template <auto kWrapper>
void replace(const Module& library, size_t slot) {
  Hook<kWrapper>::install(library, api + slot, api[slot]);
}

}  // namespace

void hook_onnxruntime(const Module& library) {
  const Base* (*get_base)() = nullptr;
  const bool found = library.find("OrtGetApiBase", get_base);
  if (!found || !is_new_enough(get_base()->version())) {
    return complain(library.path(),
                    " is not an ONNX Runtime of 1.25 or later; its nodes are not marked");
  }
  if (api)
    return complain(library.path(),
                    " is the second ONNX Runtime in this process; its nodes are not marked");
  library.keep_loaded();
  api = get_base()->api(kVersion);
  using Word = uintptr_t;
  replace<on_session_from_file<Word>>(library, kCreateSession);
  replace<on_session_from_file<Word, Word>>(library, kCreateSessionWithWeights);
  replace<on_session_from_memory<Word>>(library, kCreateSessionFromArray);
  replace<on_session_from_memory<Word, Word>>(library, kCreateSessionFromArrayWithWeights);
  replace<on_session_profiling>(library, kEnableSessionProfiling);
  replace<on_new_run_options>(library, kCreateRunOptions.slot);
  replace<on_no_run_profiling>(library, kDisableRunProfiling);
  replace<on_run<false, Word>>(library, kRunWithBinding);
  replace<on_run<false, Word, Word, Word, Word, Word, Word>>(library, kRun);
  replace<on_run<true, Word, Word, Word, Word, Word, Word, Word, Word>>(library, kRunAsync);
}

}  // namespace opstat::adapters
