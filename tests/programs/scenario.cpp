#include "scenario.h"

#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

namespace {

std::map<std::string, void (*)()>& scenarios() {
  static std::map<std::string, void (*)()> all;
  return all;
}

std::vector<long> numbers;
const size_t kPage = static_cast<size_t>(sysconf(_SC_PAGESIZE));

// Code and data would otherwise fault when an op is the first to use them.
int warm_module(dl_phdr_info* module, size_t /*size*/, void* /*unused*/) {
  for (int i = 0; i < module->dlpi_phnum; ++i) {
    const auto& segment = module->dlpi_phdr[i];
    if (segment.p_type != PT_LOAD || segment.p_memsz > size_t{64} << 20) continue;
    const uintptr_t start = module->dlpi_addr + segment.p_vaddr;
    madvise(reinterpret_cast<void*>(start / kPage * kPage), segment.p_memsz + start % kPage,
            segment.p_flags & PF_W ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
  }
  return 0;
}

long thread_cpu_ns() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace

Scenario::Scenario(const char* name, void (*run)()) noexcept {
  if (!scenarios().emplace(name, run).second) std::abort();  // two have the same name
}

long argument(size_t index, long otherwise) {
  return index < numbers.size() ? numbers[index] : otherwise;
}

Pages::Pages(size_t count)
    : bytes_(count * kPage),
      start_(static_cast<char*>(
          mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
      next_(start_) {
  madvise(start_, bytes_, MADV_NOHUGEPAGE);
}

Pages::~Pages() { munmap(start_, bytes_); }

void Pages::touch(size_t count) {
  for (; count > 0; --count, next_ += kPage) *static_cast<volatile char*>(next_) = 1;
}

Pool::Pool(size_t size) : barrier_(static_cast<ptrdiff_t>(size) + 1) {
  for (size_t number = 0; number < size; ++number) {
    threads_.emplace_back([this, number] {
      warm_stack();
      for (barrier_.arrive_and_wait(); job_; barrier_.arrive_and_wait()) {
        (*job_)(number);
        barrier_.arrive_and_wait();
      }
    });
  }
  run([](size_t) {});
}

Pool::~Pool() {
  job_ = nullptr;
  barrier_.arrive_and_wait();
  for (std::thread& thread : threads_) thread.join();
}

void Pool::run(const std::function<void(size_t)>& job) {
  job_ = &job;
  barrier_.arrive_and_wait();
  barrier_.arrive_and_wait();
}

__attribute__((noinline)) void warm_stack() {
  [[maybe_unused]] volatile char stack[64 << 10];
  for (size_t at = 0; at < sizeof stack; at += 1024) stack[at] = 0;
}

void spin_for_cpu_ns(long ns) {
  for (const long until = thread_cpu_ns() + ns; thread_cpu_ns() < until;) {
    for (int i = 0; i < 10'000; ++i) __asm__ volatile("");
  }
}

void call(opstat_op op, long times) {
  for (; times > 0; --times) {
    opstat_begin(op);
    opstat_end(op);
  }
}

void say(const std::string& line) {
  if (write(STDOUT_FILENO, (line + '\n').data(), line.size() + 1) < 0) std::abort();
}

void pause_at(const std::string& line) {
  say(line);
  for (char c = 0; c != '\n' && read(STDIN_FILENO, &c, 1) == 1;) {
  }
}

int main(int argc, char** argv) {
  if (argc < 2 || !scenarios().contains(argv[1])) {
    for (const auto& [name, run] : scenarios()) say(name);
    return 2;
  }
  for (int i = 2; i < argc; ++i) numbers.push_back(std::strtol(argv[i], nullptr, 10));
  dl_iterate_phdr(warm_module, nullptr);
  warm_stack();
  scenarios()[argv[1]]();
}
