// Programs that overwrite what they share with the daemon.
#include <unistd.h>

#include <cstring>
#include <random>
#include <utility>

#include "scenario.h"

namespace {

// 0 moves the head, 1 fills the ring with noise, 2 the catalog, 3 writes well-formed nonsense.
const Scenario kVandal("vandal", [] {
  call(opstat_define("honest", ""), 10);
  pause_at("attached");
  opstat_thread_& thread = *opstat_find_thread_();
  std::mt19937_64 random(static_cast<uint64_t>(argument(1, 1)));
  const auto scribble = [&](char* at, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i) at[i] = static_cast<char>(random());
  };
  const long way = argument(0, 0);
  if (way == 0) thread.ring->head = UINT64_MAX / 2;
  if (way == 1) {
    scribble(thread.markers, thread.mask + 1);
    thread.ring->head += 4096;
  }
  if (way == 2) {
    char* shared =
        thread.link->mirror ? thread.link->mirror : reinterpret_cast<char*>(thread.link->session);
    scribble(shared + sizeof(opstat_session), 8192);
    thread.link->session->catalog_bytes += 4096;
  }
  for (int i = 0; way == 3 && i < 50'000; ++i) {
    const auto argument = static_cast<uint32_t>(random() % 2 ? random() : random() % 3);
    const auto kind = static_cast<uint32_t>(random() % 16);
    opstat_commit_(&thread, opstat_next_marker_(&thread), opstat_word_(kind, 0, 16, argument),
                   random() >> random() % 64);
  }
  pause_at("done");
});

// Each thread fills its ring with calls that are dear to attribute, and then says again and again
// that it is full of new ones.
const Scenario kHog("hog", [] {
  const opstat_op op = opstat_define("hog", "");
  const auto hog = [op] {
    call(op);
    opstat_thread_& thread = *opstat_find_thread_();
    for (uint64_t filled = 0; thread.ring;
         std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      const uint64_t tail = __atomic_load_n(&thread.ring->tail, __ATOMIC_ACQUIRE);
      if (tail != thread.head) continue;
      if (thread.ring->wanted_bytes > thread.mask + 1) {
        opstat_grow_ring_(&thread, thread.ring->wanted_bytes);
        continue;
      }
      const bool is_new = std::exchange(filled, thread.mask) != thread.mask;
      for (uint64_t at = 0; is_new && at <= thread.mask; at += sizeof(opstat_marker)) {
        const opstat_marker marker{
            static_cast<uint8_t>(at % 4096 < 2048 ? OPSTAT_MARK_BEGIN : OPSTAT_MARK_END), 0, 16, op,
            0};
        std::memcpy(thread.markers + at, &marker, sizeof marker);
      }
      thread.head += thread.mask + 1;
      __atomic_store_n(&thread.ring->head, thread.head, __ATOMIC_RELEASE);
    }
  };
  for (int i = 0; i < 8; ++i) std::thread(hog).detach();
  pause_at("hogging");
  _exit(0);
});

}  // namespace
