// The part of ONNX Runtime's C API that opstat uses. Its tables only grow, so a function's place in
// one is the same in every version.
#pragma once

#include <cstddef>
#include <cstdint>

namespace opstat::adapters::ort {

// The first whose plugins can have a profiler.
inline constexpr uint32_t kVersion = 25;
inline constexpr const char* kProviderName = "OpstatExecutionProvider";
// A session that is profiled keeps a million events, and a run only its own. It then writes them to
// a file whose name starts so, which cannot be opened.
inline constexpr const char* kNoFile = "/dev/null/";

struct Status;  // null is success

// OrtApiBase
struct Base {
  void** (*api)(uint32_t version);
  const char* (*version)();
};

template <typename Result, typename... Arguments>
struct Entry {
  Result operator()(void** table, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(table[slot])(arguments...);
  }
  size_t slot;
};

// Of OrtApi.
inline constexpr Entry<const char*, const Status*> kErrorMessage{2};
inline constexpr size_t kCreateSession = 7;
inline constexpr size_t kCreateSessionFromArray = 8;
inline constexpr size_t kRun = 9;
inline constexpr Entry<Status*, void**> kCreateSessionOptions{10};
inline constexpr Entry<Status*, const void*, void**> kCloneSessionOptions{12};
inline constexpr size_t kEnableSessionProfiling = 14;
inline constexpr Entry<Status*, void**> kCreateRunOptions{39};
inline constexpr Entry<void, Status*> kReleaseStatus{93};
inline constexpr Entry<void, void*> kReleaseSessionOptions{100};
inline constexpr size_t kRunWithBinding = 133;
inline constexpr size_t kCreateSessionWithWeights = 168;
inline constexpr size_t kCreateSessionFromArrayWithWeights = 169;
inline constexpr size_t kRunAsync = 260;
inline constexpr Entry<Status*, void*, const char*, const char*> kRegisterProviderLibrary{301};
inline constexpr Entry<Status*, void*, void***, size_t*> kGetProviderDevices{303};
inline constexpr Entry<Status*, void*, void*, void**, size_t, void*, void*, size_t> kAppendProvider{
    304};
inline constexpr Entry<int, const void*> kHardwareType{307};
inline constexpr Entry<const char*, const void*> kProviderNameOfDevice{312};
inline constexpr Entry<void**> kGetProviderApi{317};
inline constexpr Entry<Status*, void*, const char*> kEnableRunProfiling{415};
inline constexpr size_t kDisableRunProfiling = 416;

// Of OrtEpApi.
inline constexpr Entry<Status*, void*, const void*, void*, void*, void**> kCreateProviderDevice{0};
inline constexpr Entry<Status*, const void*, const char**> kEventName{68};
inline constexpr Entry<Status*, const void*, const char*, const char**> kEventArgument{71};

}  // namespace opstat::adapters::ort
