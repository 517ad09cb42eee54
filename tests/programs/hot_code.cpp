// An op that calls one hot and one cold function. It is built as a program and as a library.
//   hot-code [LIBRARY | generated | forked | unmarked]
#include <dlfcn.h>
#include <opstat/opstat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <ctime>
#include <fstream>
#include <string>
#include <thread>

namespace kernels {

// The tests find these lines by their comments.
template <typename Number>
__attribute__((noinline)) void hot(Number turns) {
  for (Number turn = 0; turn < turns; ++turn) __asm__ volatile("");  // the hot line
}

__attribute__((noinline)) void cold(volatile char* page) {
  *page = 1;  // the faulting line
  for (int turn = 0; turn < 100'000; ++turn) __asm__ volatile("");
}

}  // namespace kernels

extern "C" void hot_and_cold() {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  kernels::cold(static_cast<char*>(page));
  munmap(page, 1);
  kernels::hot(1'000'000L);
}

namespace {

using Work = void (*)();

// A loop that counts down from 2^20, announced as a JIT compiler does.
Work generate() {
#ifdef __x86_64__
  constexpr std::array<uint8_t, 10> kCode{0xb8, 0, 0, 0x10, 0, 0xff, 0xc8, 0x75, 0xfc, 0xc3};
#else
  constexpr std::array<uint32_t, 4> kCode{0x52a00200, 0x71000400, 0x54ffffe1, 0xd65f03c0};
#endif
  auto* code = static_cast<char*>(
      mmap(nullptr, sizeof kCode, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memcpy(code, kCode.data(), sizeof kCode);
  __builtin___clear_cache(code, code + sizeof kCode);
  mprotect(code, sizeof kCode, PROT_READ | PROT_EXEC);
  std::ofstream("/tmp/perf-" + std::to_string(getpid()) + ".map")
      << std::hex << reinterpret_cast<uintptr_t>(code) << ' ' << sizeof kCode << " jit loop<1>\r\n";
  return reinterpret_cast<Work>(code);
}

void run_for_a_while(Work work) {
  for (const clock_t end = clock() + CLOCKS_PER_SEC * 3 / 10; clock() < end;) {
    OPSTAT_SCOPE("outer");
    OPSTAT_SCOPE("op");
    work();
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string way = argc > 1 ? argv[1] : "";
  if (way == "unmarked") {
    std::thread([] {
      pthread_setname_np(pthread_self(), "busy");
      for (;;) hot_and_cold();
    }).join();
  }
  if (way == "forked" && fork() != 0) return wait(nullptr) < 0;
  { OPSTAT_SCOPE("attach"); }
  if (way.find('/') == std::string::npos) {
    run_for_a_while(way == "generated" ? generate() : hot_and_cold);
    return 0;
  }
  void* library = dlopen(way.c_str(), RTLD_NOW | RTLD_LOCAL);
  run_for_a_while(reinterpret_cast<Work>(dlsym(library, "hot_and_cold")));
  return dlclose(library);
}
