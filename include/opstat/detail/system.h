/* The kernel and the CPU, as far as markers need them.
 *
 * System calls are made directly: libc's wrappers set errno, are cancellation points, and are
 * partly hidden under -std=c99. The constants are the same on x86-64 and arm64. */
#ifndef OPSTAT_DETAIL_SYSTEM_H
#define OPSTAT_DETAIL_SYSTEM_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#define OPSTAT_FAST_ static inline __attribute__((always_inline, unused))
#define OPSTAT_SLOW_ static __attribute__((noinline, unused))
#define OPSTAT_LIKELY_(condition) __builtin_expect(!!(condition), 1)

enum {
  OPSTAT_PAGE_ = 65536, /* a multiple of every page size */
  OPSTAT_CLOEXEC_ = 02000000,
  OPSTAT_MADV_DONTFORK_ = 10,
  OPSTAT_MADV_NOHUGEPAGE_ = 15,
  OPSTAT_MADV_DONTDUMP_ = 16,
  OPSTAT_MADV_WIPEONFORK_ = 18,
  OPSTAT_MADV_POPULATE_WRITE_ = 23
};

struct opstat_timespec_ {
  int64_t seconds;
  int64_t nanoseconds;
};

#ifdef __cplusplus
extern "C" {
#endif
extern int opstat_clock_gettime_(int, struct opstat_timespec_*) __asm__("clock_gettime");
extern int opstat_page_bytes_(void) __asm__("getpagesize");
extern char* opstat_getenv_(const char*) __asm__("secure_getenv");
#ifdef __cplusplus
}
#endif

/* Returns the result, or minus the error number. */
OPSTAT_FAST_ long opstat_syscall_(long number, long a, long b, long c, long d, long e) {
#ifdef __x86_64__
  register long fourth __asm__("r10") = d;
  register long fifth __asm__("r8") = e;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth)
                   : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d;
  register long x4 __asm__("x4") = e;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
  return x0;
#endif
}

OPSTAT_FAST_ uint64_t opstat_cpu_ticks_(void) {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  uint64_t ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#endif
}

/* Changes once a second and is never 0. On x86-64 time() is one load; on arm64, 100 instructions.
 */
OPSTAT_FAST_ int64_t opstat_second_(void) {
#ifdef __x86_64__
  return time(NULL);
#else
  uint64_t ticks_per_second;
  __asm__("mrs %0, cntfrq_el0" : "=r"(ticks_per_second));
  return (int64_t)(opstat_cpu_ticks_() / ticks_per_second) + 1;
#endif
}

static inline uint64_t opstat_kernel_ns_(void) {
  struct opstat_timespec_ now = {0, 0};
  opstat_clock_gettime_(4 /* CLOCK_MONOTONIC_RAW */, &now);
  return (uint64_t)(now.seconds * 1000000000 + now.nanoseconds);
}

/* Returns 0 once the deadline has passed. */
static inline int opstat_time_left_(uint64_t deadline, struct opstat_timespec_* left) {
  const uint64_t now = opstat_kernel_ns_();
  const int64_t ns = now < deadline ? (int64_t)(deadline - now) : 0;
  left->seconds = ns / 1000000000;
  left->nanoseconds = ns % 1000000000;
  return ns != 0;
}

static inline void opstat_close_(int fd) { opstat_syscall_(SYS_close, fd, 0, 0, 0, 0); }

static inline int opstat_advise_(const void* address, size_t bytes, int advice) {
  return opstat_syscall_(SYS_madvise, (long)address, (long)bytes, advice, 0, 0) == 0;
}

enum {
  OPSTAT_LIMIT_FILE_ = 1,
  OPSTAT_LIMIT_DATA_ = 2,
  OPSTAT_LIMIT_DESCRIPTORS_ = 7,
  OPSTAT_LIMIT_LOCKED_ = 8,
  OPSTAT_LIMIT_ADDRESSES_ = 9
};

static inline uint64_t opstat_limit_(int resource) {
  uint64_t limit[2] = {0, 0};
  opstat_syscall_(SYS_prlimit64, 0, resource, 0, (long)limit, 0);
  return limit[0];
}

/* Mappings do go through libc, because sanitizers must see them come and go. */
static inline void* opstat_map_(void* at, size_t bytes, int protection, int flags, int fd,
                                uint64_t offset) {
  const int saved = errno;
  void* address = mmap(at, bytes, protection, flags | (at ? MAP_FIXED : 0), fd, (long)offset);
  errno = saved;
  return address == MAP_FAILED ? NULL : address;
}

/* After mlockall(MCL_FUTURE), the kernel fills and locks all that is mapped with any access. A
 * large mapping is therefore made with none, and is unlocked first. One that is put in the place of
 * another must stay usable all the while. */
static inline void* opstat_map_unlocked_(void* at, size_t bytes, int flags, int fd,
                                         uint64_t offset) {
  const int access = PROT_READ | PROT_WRITE;
  const int is_large = bytes >= OPSTAT_PAGE_;
  void* address = opstat_map_(at, bytes, is_large && !at ? PROT_NONE : access, flags, fd, offset);
  if (!address || !is_large) return address;
  opstat_syscall_(SYS_munlock, (long)address, (long)bytes, 0, 0, 0);
  if (opstat_syscall_(SYS_mprotect, (long)address, (long)bytes, access, 0, 0) == 0) return address;
  munmap(address, bytes);
  return NULL;
}

static inline void* opstat_map_private_(size_t bytes) {
  const int anonymous = 0x20;
  const int no_reserve = 0x4000;
  return opstat_map_unlocked_(NULL, bytes, MAP_PRIVATE | anonymous | no_reserve, -1, 0);
}

/* The daemon's memory, which a forked child must not write to. */
static inline void* opstat_map_shared_(void* at, size_t bytes, int fd, uint64_t offset) {
  void* address = opstat_map_unlocked_(at, bytes, MAP_SHARED, fd, offset);
  if (address) {
    opstat_advise_(address, bytes, OPSTAT_MADV_DONTFORK_);
    opstat_advise_(address, bytes, OPSTAT_MADV_DONTDUMP_);
  }
  return address;
}

/* Maps more of the same file. It may move. */
static inline char* opstat_map_more_(void* address, size_t bytes, size_t new_bytes) {
  const long moved = opstat_syscall_(SYS_mremap, (long)address, (long)bytes, (long)new_bytes,
                                     1 /* MREMAP_MAYMOVE */, 0);
  return moved < 0 ? NULL : (char*)moved;
}

/* Moves a descriptor to the top quarter of the table, and returns -1 when that is full. The program
 * keeps the rest, and if it closes our descriptor it is unlikely to get the same number again. */
static inline int opstat_move_high_(int fd) {
  const uint64_t limit = opstat_limit_(OPSTAT_LIMIT_DESCRIPTORS_);
  const long lowest = (long)(limit < 16384 ? limit : 16384) / 4 * 3;
  const long moved = opstat_syscall_(SYS_fcntl, fd, 1030 /* F_DUPFD_CLOEXEC */, lowest, 0, 0);
  opstat_close_(fd);
  return moved < 0 ? -1 : (int)moved;
}

/* A lock that is 0 when free, 1 when held and 2 when also waited for. Gives up at the deadline. */
static inline int opstat_lock_(uint32_t* lock, uint64_t deadline) {
  uint32_t free_value = 0;
  if (__atomic_compare_exchange_n(lock, &free_value, 1, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
    return 1;
  }
  while (__atomic_exchange_n(lock, 2, __ATOMIC_ACQUIRE)) {
    struct opstat_timespec_ left;
    if (!opstat_time_left_(deadline, &left)) return 0;
    opstat_syscall_(SYS_futex, (long)lock, 128 /* FUTEX_WAIT_PRIVATE */, 2, (long)&left, 0);
  }
  return 1;
}

static inline void opstat_unlock_(uint32_t* lock) {
  if (__atomic_exchange_n(lock, 0, __ATOMIC_RELEASE) == 2) {
    opstat_syscall_(SYS_futex, (long)lock, 129 /* FUTEX_WAKE_PRIVATE */, 1, 0, 0);
  }
}

#endif
