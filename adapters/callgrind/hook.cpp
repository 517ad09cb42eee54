// Preloaded by `opstat run --simulate`: makes each marker a dump of Callgrind's counts, with the
// marker in its description. collectors/callgrind/replay.cpp reads them back.
#include <fcntl.h>
#include <opstat/opstat.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

namespace {

const char* folder = nullptr;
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

// Only this request dumps one thread alone, which shows by what number Callgrind knows it.
void introduce(opstat_thread_& thread) {
  const int saved = errno;
  open_session(*opstat_find_process_());
  pthread_setspecific(exit_key, &thread);
  char text[] = "opstat-thread TTTTTTTT";
  put_hex(text + 14, 8, thread.tid);
  CALLGRIND_DUMP_STATS_AT(text);
  errno = saved;
}

void on_marker(uint32_t kind, uint32_t argument) {
  opstat_thread_& thread = *opstat_find_thread_();
  if (kind == OPSTAT_MARK_START) introduce(thread);
  char command[] = "dump opstat TTTTTTTT KK AAAAAAAA NNNNNNNNNNNNNNNN";
  put_hex(command + 12, 8, thread.tid);
  put_hex(command + 21, 2, kind);
  put_hex(command + 24, 8, argument);
  put_hex(command + 33, 16, opstat_kernel_ns_());
  VALGRIND_MONITOR_COMMAND(command);
}

__attribute__((constructor)) void install() {
  folder = secure_getenv("OPSTAT_SIMULATION");
  opstat_thread_* thread = folder && RUNNING_ON_VALGRIND ? opstat_find_thread_() : nullptr;
  // Kind 0 says that a thread ends, since Callgrind gives its number to the next one.
  if (!thread || pthread_key_create(&exit_key, [](void*) { on_marker(0, 0); }) != 0) return;
  thread->tid = 0;  // an earlier library's constructor may have had markers
  thread->idle_second = 0;
  opstat_find_process_()->hook = on_marker;
}

}  // namespace
