/* A QEMU plugin that models caches, counts into page.h's memory, and raises an NMI on overflow.
 *
 * Each CPU has an L1D of 32 KB and 8 ways, and all share a last level of 1 MB and 16 ways. Both
 * have lines of 64 bytes, evict the least recently used, and go by virtual address, as Callgrind's
 * do. Only the data accesses of user mode go through them. Its one argument is page=FILE.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "page.h"

/* Version 1 of the plugin API. Debian has no package with its header. */
const int qemu_plugin_version = 1;
enum { NO_REGISTERS = 0, LOADS_AND_STORES = 3 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*callback)(unsigned, void*), int flags,
                                          void* data);
void qemu_plugin_register_vcpu_mem_cb(void* instruction,
                                      void (*callback)(unsigned, uint32_t, uint64_t, void*),
                                      int flags, int accesses, void* data);
size_t qemu_plugin_tb_n_insns(const void* block);
uint64_t qemu_plugin_tb_vaddr(const void* block);
void* qemu_plugin_tb_get_insn(const void* block, size_t index);

/* The API cannot interrupt a CPU, so these are from inside QEMU 7.2. */
enum { CPU_INTERRUPT_NMI = 0x200 };
void* qemu_get_cpu(int index);
void qemu_mutex_lock_iothread_impl(const char* file, int line);
void qemu_mutex_unlock_iothread(void);
static const char kAccelerator[] = "/usr/lib/x86_64-linux-gnu/qemu/accel-tcg-x86_64.so";

enum { LINE_BITS = 6, L1_SETS = 64, L1_WAYS = 8, LL_SETS = 1024, LL_WAYS = 16 };
static uint64_t l1[MOST_CPUS][L1_SETS][L1_WAYS];
static uint64_t last_level[LL_SETS][LL_WAYS];
static struct cpu_counts* page;

static __attribute__((noinline)) void raise_nmi(unsigned cpu) {
  static void (*tcg_handle_interrupt)(void* cpu, int mask); /* QEMU loads it after the plugin */
  if (!tcg_handle_interrupt)
    *(void**)&tcg_handle_interrupt = dlsym(dlopen(kAccelerator, RTLD_LAZY), "tcg_handle_interrupt");
  qemu_mutex_lock_iothread_impl(__FILE__, __LINE__);
  tcg_handle_interrupt(qemu_get_cpu((int)cpu), CPU_INTERRUPT_NMI);
  qemu_mutex_unlock_iothread();
}

static inline void count(unsigned cpu, enum kind kind, uint64_t amount) {
  struct cpu_counts* counts = &page[cpu];
  counts->count[kind] += amount;
  if (counts->count[kind] <= counts->limit[kind] - 1) return; /* a limit of 0 wraps around */
  counts->limit[kind] = 0;
  raise_nmi(cpu);
}

/* A set's lines are in the order of their last use. Returns whether the line was there. */
static inline int touch(uint64_t* set, int ways, uint64_t line) {
  uint64_t displaced = line;
  for (int way = 0; way < ways; ++way) {
    const uint64_t here = set[way];
    set[way] = displaced;
    if (here == line) return 1;
    displaced = here;
  }
  return 0;
}

static void on_access(unsigned cpu, uint32_t info, uint64_t address, void* data) {
  (void)info, (void)data;
  if (address >> 63) return; /* the CPU's own, such as those for delivering an interrupt */
  const uint64_t line = address >> LINE_BITS;
  count(cpu, KIND_ACCESSES, 1);
  if (touch(l1[cpu][line % L1_SETS], L1_WAYS, line)) return;
  count(cpu, KIND_L1_MISSES, 1);
  if (!touch(last_level[line % LL_SETS], LL_WAYS, line)) count(cpu, KIND_LL_MISSES, 1);
}

/* A block counts in full when it starts, so one that faults counts a few instructions twice. */
static void on_block(unsigned cpu, void* instructions) {
  count(cpu, KIND_INSTRUCTIONS, (uintptr_t)instructions);
}

static void on_translation(uint64_t id, void* block) {
  (void)id;
  /* The firmware and the kernel's decompressor have low addresses too. */
  static int kernel_has_run;
  const int is_kernel = (int)(qemu_plugin_tb_vaddr(block) >> 63);
  kernel_has_run |= is_kernel;
  if (is_kernel || !kernel_has_run) return;
  const size_t instructions = qemu_plugin_tb_n_insns(block);
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, NO_REGISTERS, (void*)instructions);
  for (size_t index = 0; index < instructions; ++index) {
    qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, index), on_access, NO_REGISTERS,
                                     LOADS_AND_STORES, NULL);
  }
}

int qemu_plugin_install(uint64_t id, const void* info, int argc, char** argv) {
  (void)info;
  const int fd = argc == 1 && !strncmp(argv[0], "page=", 5) ? open(argv[0] + 5, O_RDWR) : -1;
  page = mmap(NULL, MOST_CPUS * sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (page == MAP_FAILED || access(kAccelerator, R_OK) != 0) {
    (void)fputs("The plugin needs page=FILE, and Debian 12's QEMU\n", stderr);
    return 1;
  }
  close(fd);
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  return 0;
}
