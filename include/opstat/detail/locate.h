/* Finds the one opstat_process_ of this process, or makes it.
 *
 * Symbols cannot do that, because libraries opened with RTLD_LOCAL share none. So each executable
 * and library has a hidden slot, and an ELF note that tells the others where the slot is. */
#ifndef OPSTAT_DETAIL_LOCATE_H
#define OPSTAT_DETAIL_LOCATE_H

#include <string.h>

#include "state.h"

__asm__(
    ".comm opstat_slot_, 8, 8\n"
    ".hidden opstat_slot_\n"
    ".pushsection .note.opstat, \"a\", %note\n"
    ".balign 4\n"
    ".long 7, 4, 1\n"
    ".asciz \"opstat\"\n"
    ".balign 4\n"
    ".long opstat_slot_ - .\n"
    ".popsection\n");

/* Elf64_Phdr, and the start of struct dl_phdr_info. */
struct opstat_segment_ {
  uint32_t type, flags;
  uint64_t offset, address, physical_address, file_bytes, bytes, alignment;
};
struct opstat_module_ {
  const char* base;
  const char* name;
  const struct opstat_segment_* segments;
  uint16_t segment_count;
};

#ifdef __cplusplus
extern "C" {
#endif
extern struct opstat_process_* opstat_slot_ __attribute__((visibility("hidden")));
extern int opstat_for_each_module_(int (*)(struct opstat_module_*, size_t, void*),
                                   void*) __asm__("dl_iterate_phdr");
#ifdef __cplusplus
}
#endif

static inline struct opstat_process_** opstat_slot_of_(const struct opstat_module_* module) {
  uint16_t i = 0;
  for (i = 0; i < module->segment_count; ++i) {
    const struct opstat_segment_* segment = &module->segments[i];
    const uint64_t pad = segment->alignment == 8 ? 7 : 3;
    uintptr_t note = (uintptr_t)module->base + segment->address;
    const uintptr_t end = note + segment->bytes;
    while (segment->type == 4 /* PT_NOTE */ && note + 24 <= end) {
      const uint32_t* words = (const uint32_t*)note;
      if (words[0] == 7 && words[1] == 4 && words[2] == 1 && memcmp(words + 3, "opstat", 7) == 0) {
        return (struct opstat_process_**)((intptr_t)(words + 5) + (int32_t)words[5]);
      }
      note += (((12 + (uint64_t)words[0] + pad) & ~pad) + words[1] + pad) & ~pad;
    }
  }
  return NULL;
}

/* Stops at the first slot that is filled. If *found is set already, offers it to the first slot:
 * threads that race to make the state thereby agree on one. */
static inline int opstat_visit_module_(struct opstat_module_* module, size_t size, void* found) {
  struct opstat_process_** process = (struct opstat_process_**)found;
  struct opstat_process_** slot = opstat_slot_of_(module);
  struct opstat_process_* held = NULL;
  (void)size;
  if (slot &&
      !__atomic_compare_exchange_n(slot, &held, *process, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
    *process = held;
  }
  return slot && *process;
}

/* Every library with a slot may be unloaded. So that the next one finds the state instead of
 * leaking another, its address also stands in a mapping that /proc/self/maps shows by name. */
static inline void opstat_drop_anchor_(struct opstat_process_* process) {
  const long fd = opstat_syscall_(SYS_memfd_create, (long)"opstat-anchor", 1, 0, 0, 0);
  if (fd < 0) return;
  if (opstat_syscall_(SYS_write, fd, (long)&process, 8, 0, 0) == 8) {
    opstat_map_(NULL, 8, PROT_READ, MAP_PRIVATE, (int)fd);
  }
  opstat_close_((int)fd);
}

/* The kernel orders this read after the mapping, where ThreadSanitizer cannot see it. */
OPSTAT_SLOW_ __attribute__((no_sanitize_thread)) struct opstat_process_* opstat_find_anchor_(void) {
  static const char name[] = " /memfd:opstat-anchor ";
  const long fd = opstat_syscall_(SYS_openat, 0, (long)"/proc/self/maps", OPSTAT_CLOEXEC_, 0, 0);
  char text[1024] = {0};
  uintptr_t address = 0;
  size_t matched = 0;
  int in_address = 1;
  long got = 0;
  long i = 0;
  if (fd < 0) return NULL;
  while (name[matched] && (got = opstat_syscall_(SYS_read, fd, (long)text, 1024, 0, 0)) > 0) {
    for (i = 0; i < got && name[matched]; ++i) {
      const char c = text[i];
      if (c == '\n') address = 0;
      in_address = c == '\n' || (in_address && c != '-');
      if (in_address && c != '\n') address = address * 16 + (uintptr_t)(c - (c > '9' ? 87 : '0'));
      matched = c == name[matched] ? matched + 1 : c == ' ';
    }
  }
  opstat_close_((int)fd);
  return name[matched] || !address ? NULL : *(struct opstat_process_**)address;
}

enum { OPSTAT_PROCESS_BYTES_ = 2 * OPSTAT_PAGE_ + OPSTAT_CATALOG_BYTES + OPSTAT_PAGE_ };

static inline struct opstat_process_* opstat_make_process_(void) {
  char* memory = (char*)opstat_map_private_(OPSTAT_PROCESS_BYTES_);
  struct opstat_process_* process = NULL;
  if (!memory) return NULL;
  process = (struct opstat_process_*)(void*)(memory + OPSTAT_PAGE_);
  opstat_advise_(memory, OPSTAT_PROCESS_BYTES_, OPSTAT_MADV_NOHUGEPAGE_);
  opstat_advise_(process, sizeof *process, OPSTAT_MADV_POPULATE_WRITE_);
  if (!opstat_advise_(memory, OPSTAT_PAGE_, OPSTAT_MADV_WIPEONFORK_) ||
      pthread_key_create(&process->thread_key, NULL) != 0) {
    munmap(memory, OPSTAT_PROCESS_BYTES_);
    return NULL;
  }
  process->link = (struct opstat_link_*)(void*)memory;
  process->catalog = memory + OPSTAT_PAGE_ + OPSTAT_PAGE_;
  return process;
}

OPSTAT_SLOW_ struct opstat_process_* opstat_locate_process_(void) {
  static int impossible;
  struct opstat_process_* process = NULL;
  struct opstat_process_* made = NULL;
  if (__atomic_load_n(&impossible, __ATOMIC_RELAXED)) return NULL;
  opstat_for_each_module_(opstat_visit_module_, &process);
  if (!process) process = opstat_find_anchor_();
  if (!process) process = made = opstat_make_process_();
  if (!process) {
    __atomic_store_n(&impossible, 1, __ATOMIC_RELAXED);
    return NULL;
  }
  opstat_for_each_module_(opstat_visit_module_, &process);
  if (made == process) {
    opstat_drop_anchor_(made);
  } else if (made) {
    pthread_key_delete(made->thread_key);
    munmap(made->link, OPSTAT_PROCESS_BYTES_);
  }
  /* Release: pairs with the acquire below, and in opstat_visit_module_. */
  __atomic_store_n(&opstat_slot_, process, __ATOMIC_RELEASE);
  return process;
}

/* Returns NULL if the kernel cannot give the memory; markers then do nothing. */
static inline struct opstat_process_* opstat_find_process_(void) {
  struct opstat_process_* process = __atomic_load_n(&opstat_slot_, __ATOMIC_ACQUIRE);
  return OPSTAT_LIKELY_(process) ? process : opstat_locate_process_();
}

#endif
