// Preloaded by `opstat run --simulate`: makes each marker a dump of Callgrind's counts, with the
// marker in its description. collectors/callgrind/replay.cpp reads them back.
#include <fcntl.h>
#include <opstat/opstat.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

#include "adapters/callgrind/progress.h"

namespace {

using opstat::adapters::SimulationProgress;

const char* folder = nullptr;
SimulationProgress* progress = nullptr;
// Valgrind runs one thread at a time.
uint32_t begun = 0;
uint32_t open_inferences = 0;
bool is_past_window = false;
bool is_simulating = true;
__attribute__((tls_model("initial-exec"))) thread_local bool is_known = false;  // to Callgrind

void simulate(bool on) {
  if (on) CALLGRIND_START_INSTRUMENTATION;
  if (!on) CALLGRIND_STOP_INSTRUMENTATION;
  is_simulating = on;
}
pthread_key_t exit_key;

// The same instructions and the same memory for any value, so that every marker counts alike.
void put_hex(char* text, int digits, uint64_t value) {
  for (; digits-- > 0; value >>= 4) {
    const uint64_t digit = value & 15;
    text[digits] = static_cast<char>('0' + digit + (digit + 6) / 16 * ('a' - '9' - 1));
  }
}

// The header mirrors its catalog into this file, as it would into the daemon's memory.
void open_session(opstat_process_& process) {
  opstat_link_& link = *process.link;
  opstat_lock_(&link.catalog_lock, INT64_MAX);
  char path[PATH_MAX];
  if (!link.session && std::snprintf(path, sizeof path, "%s/session.%d", folder, getpid()) > 0) {
    const int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (ftruncate(fd, static_cast<off_t>(opstat_session_bytes_(0))) == 0)
      opstat_map_session_(&process, fd);
    close(fd);
  }
  opstat_unlock_(&link.catalog_lock);
}

// Only this request dumps one thread alone, which shows by what number Callgrind knows it. But
// Callgrind follows no threads while it does not simulate, so an early one has to come again.
void introduce(opstat_thread_& thread) {
  const int saved = errno;
  open_session(*opstat_find_process_());
  pthread_setspecific(exit_key, &thread);
  char known[] = "opstat-thread TTTTTTTT";
  char early[] = "opstat-before TTTTTTTT";
  char* text = is_simulating ? known : early;
  is_known = is_simulating;
  put_hex(text + 14, 8, thread.tid);
  CALLGRIND_DUMP_STATS_AT(text);
  errno = saved;
}

void count_anew() {
  begun = open_inferences = 0;
  is_past_window = false;
  if (is_simulating == progress->has_window) simulate(!is_simulating);
}

// Callgrind's instrumentation is on only in the window. Each change empties its caches.
void begin_inference(uint32_t kind) {
  if (kind == OPSTAT_ITERATION_PROGRAMS_FIRST) count_anew();  // the earlier ones count as load
  is_past_window = progress->end && begun >= progress->end && open_inferences == 0;
  if (is_past_window) return;
  if (progress->has_window && begun == progress->first) simulate(true);
  ++open_inferences;
  progress->begun = ++begun;
  progress->markers = 0;
  progress->is_done = false;
}

void end_inference() {
  open_inferences -= open_inferences > 0;
  progress->markers_in_last = progress->markers.load();
  if (!progress->end || begun < progress->end || open_inferences > 0) return;
  simulate(false);
  progress->is_done = true;
}

void on_marker(uint32_t kind, uint32_t argument) {
  if (kind == OPSTAT_MARK_ITERATION_BEGIN) begin_inference(argument);
  if (is_past_window) return;
  ++progress->markers;
  opstat_thread_& thread = *opstat_find_thread_();
  if (kind == OPSTAT_MARK_START || (is_simulating && !is_known)) introduce(thread);
  char command[] = "dump opstat TTTTTTTT KK AAAAAAAA NNNNNNNNNNNNNNNN";
  put_hex(command + 12, 8, thread.tid);
  put_hex(command + 21, 2, kind);
  put_hex(command + 24, 8, argument);
  put_hex(command + 33, 16, opstat_kernel_ns_());
  VALGRIND_MONITOR_COMMAND(command);
  if (kind == OPSTAT_MARK_ITERATION_END) end_inference();
}

// A child counts its own inferences.
void start_child() {
  is_known = false;
  count_anew();
}

// It also leaves a file that says that this process is no static program.
bool map_progress() {
  char path[PATH_MAX];
  if (std::snprintf(path, sizeof path, "%s/hooked.%d", folder, getpid()) > 0)
    close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (std::snprintf(path, sizeof path, "%s/%s", folder, SimulationProgress::kFile) <= 0)
    return false;
  const int fd = open(path, O_RDWR | O_CLOEXEC);
  void* page = mmap(nullptr, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  progress = static_cast<SimulationProgress*>(page);
  return page != MAP_FAILED;
}

__attribute__((constructor)) void install() {
  folder = secure_getenv("OPSTAT_SIMULATION");
  opstat_thread_* thread = folder && RUNNING_ON_VALGRIND ? opstat_find_thread_() : nullptr;
  // Kind 0 says that a thread ends, since Callgrind gives its number to the next one.
  if (!thread || !map_progress() ||
      pthread_key_create(&exit_key, [](void*) { on_marker(0, 0); }) != 0)
    return;
  is_simulating = !progress->has_window;
  pthread_atfork(nullptr, nullptr, start_child);
  thread->tid = 0;  // an earlier library's constructor may have had markers
  thread->idle_second = 0;
  opstat_find_process_()->hook = on_marker;
}

}  // namespace
