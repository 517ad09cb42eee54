// Preloaded by `opstat run --gpu-capture`: follows the program's inferences, and makes the chosen
// one a frame of RenderDoc's. client/launch/gpu_capture.cpp is the other side.
#include <fcntl.h>
#include <opstat/adapter.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "adapters/renderdoc/library.h"

namespace opstat::renderdoc {
namespace {

const char* folder = nullptr;
Exchange* exchange = nullptr;
std::atomic<bool> loaded_at_fork;

// Of this process alone. Inferences may begin on several threads at once.
struct Watch {
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  uint32_t begun = 0;
  bool chosen = false;     // the inference has come
  bool owner = false;      // of the run's one capture
  bool capturing = false;  // until `thread` ends its inference
  bool inherited = false;  // RenderDoc is the parent's, and the driver's threads stayed there
  pthread_t thread{};
  Frame frame;
} watch;

void start_capture() {
  if (exchange->progress != Progress::kWaiting) {
    if (is_loaded() && !watch.inherited) ++exchange->latecomers;
    return;
  }
  // Before the claim, so that a process without Vulkan never keeps it from one that has.
  ++exchange->starting;
  const Obstacle obstacle = watch.inherited ? Obstacle::kNoVulkan : watch.frame.start();
  --exchange->starting;
  if (obstacle != Obstacle::kNone) {
    exchange->obstacle = obstacle;
    return;
  }
  Progress waiting = Progress::kWaiting;
  if (!exchange->progress.compare_exchange_strong(waiting, Progress::kCapturing)) {
    watch.frame.discard();
    ++exchange->latecomers;
    return;
  }
  exchange->pid = static_cast<uint32_t>(getpid());
  exchange->inference = watch.begun;
  watch.owner = watch.capturing = true;
  watch.thread = pthread_self();
}

void end_inference() {
  if (!watch.capturing || !pthread_equal(watch.thread, pthread_self())) return;
  watch.capturing = false;
  exchange->progress = watch.frame.save(folder) ? Progress::kSaved : Progress::kFailed;
}

// As in the report, an adapter's inferences turn out to be load once the program marks its own.
void start_over() {
  if (watch.capturing) watch.frame.discard();
  if (watch.owner) exchange->progress = Progress::kWaiting;
  if (watch.chosen) exchange->obstacle = Obstacle::kNone;
  uint32_t own = watch.begun;
  exchange->most_inferences.compare_exchange_strong(own, 0);
  watch.begun = 0;
  watch.chosen = watch.owner = watch.capturing = false;
}

void begin_inference(uint32_t kind) {
  end_inference();  // a begin ends the one that its thread has left open
  if (kind == OPSTAT_ITERATION_PROGRAMS_FIRST) start_over();
  if (watch.chosen) return;
  const uint32_t before = watch.begun++;
  uint32_t most = exchange->most_inferences;
  while (most < watch.begun &&
         !exchange->most_inferences.compare_exchange_weak(most, watch.begun)) {
  }
  watch.chosen = exchange->warmup == kFirstSteady ? kind == OPSTAT_ITERATION_STEADY
                                                  : before == exchange->warmup;
  if (watch.chosen) start_capture();
}

void on_inference(uint32_t marker, uint32_t kind) {
  const int saved = errno;
  pthread_mutex_lock(&watch.lock);
  if (marker == OPSTAT_MARK_ITERATION_BEGIN) {
    begin_inference(kind);
  } else {
    end_inference();
  }
  pthread_mutex_unlock(&watch.lock);
  errno = saved;
}

Exchange* map_exchange() {
  char path[PATH_MAX];
  if (std::snprintf(path, sizeof path, "%s/%s", folder, kExchangeFile) >= PATH_MAX) return nullptr;
  const int fd = open(path, O_RDWR | O_CLOEXEC);
  if (fd < 0) return nullptr;
  void* memory = mmap(nullptr, sizeof(Exchange), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  return memory == MAP_FAILED ? nullptr : static_cast<Exchange*>(memory);
}

__attribute__((constructor)) void install() {
  const int saved = errno;
  const char* given = secure_getenv(kFolderVariable);
  folder = given ? strdup(given) : nullptr;  // some programs write their title over the original
  exchange = folder ? map_exchange() : nullptr;
  if (opstat_process_* process = exchange ? opstat_find_process_() : nullptr) {
    pthread_atfork([] { loaded_at_fork = is_loaded(); }, nullptr,
                   [] {
                     watch = Watch{};
                     watch.inherited = loaded_at_fork;
                   });
    opstat_note(kNote);
    process->iteration_hook = on_inference;
  }
  errno = saved;
}

}  // namespace
}  // namespace opstat::renderdoc
