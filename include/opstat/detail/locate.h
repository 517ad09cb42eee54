/* Finds the one opstat_process_ of this process, or makes it.
 *
 * Symbols cannot do that, because libraries opened with RTLD_LOCAL share none. So each executable
 * and library has a hidden slot, and an ELF note that tells the others where the slot is.
 *
 * The first released header needs room for the whole catalog to be mapped, which is 32 MB. A
 * process that is near a limit on its memory gets a small catalog instead, which grows. That header
 * must never find such a state, so it has a slot and an anchor of its own, for the full-sized state
 * only.
 */
#ifndef OPSTAT_DETAIL_LOCATE_H
#define OPSTAT_DETAIL_LOCATE_H

#include <string.h>

#include "state.h"

enum { OPSTAT_FULL_SLOT_ = 1, OPSTAT_ANY_SLOT_ = 2 }; /* the notes' types */

#define OPSTAT_SLOT_(symbol, type)                                          \
  ".comm " symbol ", 8, 8\n.hidden " symbol                                 \
  "\n.pushsection .note.opstat, \"a\", %note\n.balign 4\n.long 7, 4, " type \
  "\n.asciz \"opstat\"\n.balign 4\n.long " symbol " - .\n.popsection\n"
__asm__(OPSTAT_SLOT_("opstat_slot_", "1") OPSTAT_SLOT_("opstat_any_slot_", "2"));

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
extern struct opstat_process_* opstat_any_slot_ __attribute__((visibility("hidden")));
extern int opstat_for_each_module_(int (*)(struct opstat_module_*, size_t, void*),
                                   void*) __asm__("dl_iterate_phdr");
#ifdef __cplusplus
}
#endif

struct opstat_search_ {
  uint32_t type;
  struct opstat_process_* process;
  long old_sources; /* each source file has both notes, unless it has the first released header */
};

static inline struct opstat_process_** opstat_slot_of_(const struct opstat_module_* module,
                                                       struct opstat_search_* search) {
  struct opstat_process_** slot = NULL;
  uint16_t i = 0;
  for (i = 0; i < module->segment_count; ++i) {
    const struct opstat_segment_* segment = &module->segments[i];
    const uint64_t pad = segment->alignment == 8 ? 7 : 3;
    uintptr_t note = (uintptr_t)module->base + segment->address;
    const uintptr_t end = note + segment->bytes;
    while (segment->type == 4 /* PT_NOTE */ && note + 24 <= end) {
      const uint32_t* words = (const uint32_t*)note;
      if (words[0] == 7 && words[1] == 4 && memcmp(words + 3, "opstat", 7) == 0) {
        search->old_sources += (words[2] == OPSTAT_FULL_SLOT_) - (words[2] == OPSTAT_ANY_SLOT_);
        if (words[2] == search->type)
          slot = (struct opstat_process_**)((intptr_t)(words + 5) + (int32_t)words[5]);
      }
      note += (((12 + (uint64_t)words[0] + pad) & ~pad) + words[1] + pad) & ~pad;
    }
  }
  return slot;
}

static inline int opstat_visit_module_(struct opstat_module_* module, size_t size, void* data) {
  struct opstat_search_* search = (struct opstat_search_*)data;
  struct opstat_process_** slot = opstat_slot_of_(module, search);
  struct opstat_process_* held = NULL;
  (void)size;
  if (slot && !__atomic_compare_exchange_n(slot, &held, search->process, 0, __ATOMIC_ACQ_REL,
                                           __ATOMIC_ACQUIRE)) {
    search->process = held;
  }
  return slot && search->process;
}

/* Stops at the first slot of the type that is filled. If search->process is set already, offers it
 * to the first slot: threads that race to make the state thereby agree on one. */
static inline void opstat_search_slots_(struct opstat_search_* search, uint32_t type) {
  search->type = type;
  search->old_sources = 0;
  opstat_for_each_module_(opstat_visit_module_, search);
}

/* Every library with a slot may be unloaded. So that the next one finds the state instead of
 * leaking another, its address also stands in a mapping that /proc/self/maps shows by name. */
static inline void opstat_drop_anchor_(struct opstat_process_* process) {
  const char* name = process->small_catalog ? "opstat-small-anchor" : "opstat-anchor";
  long fd = 0;
  if (opstat_limit_(OPSTAT_LIMIT_FILE_) < 8) return; /* the write would raise SIGXFSZ */
  fd = opstat_syscall_(SYS_memfd_create, (long)name, 1, 0, 0, 0);
  if (fd < 0) return;
  if (opstat_syscall_(SYS_write, fd, (long)&process, 8, 0, 0) == 8) {
    opstat_map_(NULL, 8, PROT_READ, MAP_PRIVATE, (int)fd, 0);
  }
  opstat_close_((int)fd);
}

/* The kernel orders this read after the mapping, where ThreadSanitizer cannot see it. */
OPSTAT_SLOW_ __attribute__((no_sanitize_thread)) struct opstat_process_* opstat_find_anchor_(
    const char* name) {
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

/* Whether a full-sized catalog, here and in the session, could take the process past a limit. That
 * on locked memory counts because mlockall fails if the process has mapped more. */
OPSTAT_SLOW_ int opstat_is_near_limit_(void) {
  const uint64_t near = (uint64_t)8 * OPSTAT_CATALOG_BYTES;
  const long fd = opstat_syscall_(SYS_openat, 0, (long)"/proc/self/statm", OPSTAT_CLOEXEC_, 0, 0);
  char text[24] = {0};
  const char* digit = text;
  uint64_t mapped = 0;
  if (fd >= 0) {
    opstat_syscall_(SYS_read, fd, (long)text, sizeof text - 1, 0, 0);
    opstat_close_((int)fd);
  }
  for (; *digit >= '0' && *digit <= '9'; ++digit) mapped = 10 * mapped + (uint64_t)(*digit - '0');
  mapped *= (uint64_t)opstat_page_bytes_();
  return opstat_limit_(OPSTAT_LIMIT_ADDRESSES_) < mapped + near ||
         opstat_limit_(OPSTAT_LIMIT_DATA_) < mapped + near ||
         (opstat_limit_(OPSTAT_LIMIT_LOCKED_) - mapped < near &&
          opstat_syscall_(SYS_geteuid, 0, 0, 0, 0, 0) != 0);
}

/* The link, the process, the catalog, and a page that opstat_populate_ may reach into. */
static inline size_t opstat_process_bytes_(uint32_t small_catalog) {
  return 3 * (size_t)OPSTAT_PAGE_ + (small_catalog ? small_catalog : (size_t)OPSTAT_CATALOG_BYTES);
}

static inline struct opstat_process_* opstat_make_process_(int small) {
  const uint32_t small_catalog = small ? (uint32_t)OPSTAT_PAGE_ : 0;
  const size_t bytes = opstat_process_bytes_(small_catalog);
  char* memory = (char*)opstat_map_private_(bytes);
  struct opstat_process_* process = NULL;
  if (!memory) return NULL;
  process = (struct opstat_process_*)(void*)(memory + OPSTAT_PAGE_);
  opstat_advise_(memory, bytes, OPSTAT_MADV_NOHUGEPAGE_);
  opstat_advise_(process, sizeof *process, OPSTAT_MADV_POPULATE_WRITE_);
  if (!opstat_advise_(memory, OPSTAT_PAGE_, OPSTAT_MADV_WIPEONFORK_) ||
      pthread_key_create(&process->thread_key, NULL) != 0) {
    munmap(memory, bytes);
    return NULL;
  }
  process->link = (struct opstat_link_*)(void*)memory;
  process->catalog = memory + OPSTAT_PAGE_ + OPSTAT_PAGE_;
  /* Release: a thread that finds the process by its anchor has synchronised only through the
   * kernel, which ThreadSanitizer cannot see. */
  __atomic_store_n(&process->small_catalog, small_catalog, __ATOMIC_RELEASE);
  return process;
}

OPSTAT_SLOW_ struct opstat_process_* opstat_locate_process_(void) {
  static int impossible;
  struct opstat_search_ search = {0, NULL, 0};
  struct opstat_process_* made = NULL;
  if (__atomic_load_n(&impossible, __ATOMIC_RELAXED)) return NULL;
  opstat_search_slots_(&search, OPSTAT_ANY_SLOT_);
  if (!search.process) opstat_search_slots_(&search, OPSTAT_FULL_SLOT_);
  if (!search.process) search.process = opstat_find_anchor_(" /memfd:opstat-small-anchor ");
  if (!search.process) search.process = opstat_find_anchor_(" /memfd:opstat-anchor ");
  if (!search.process) {
    if (search.old_sources > 0 || !opstat_is_near_limit_()) made = opstat_make_process_(0);
    if (!made && search.old_sources <= 0) made = opstat_make_process_(1);
    search.process = made;
  }
  if (!search.process) {
    __atomic_store_n(&impossible, 1, __ATOMIC_RELAXED);
    return NULL;
  }
  if (!__atomic_load_n(&search.process->small_catalog, __ATOMIC_ACQUIRE))
    opstat_search_slots_(&search, OPSTAT_FULL_SLOT_);
  opstat_search_slots_(&search, OPSTAT_ANY_SLOT_);
  if (made == search.process) {
    opstat_drop_anchor_(made);
  } else if (made && !made->small_catalog == !search.process->small_catalog) {
    /* Otherwise it may be in a slot of the other type. */
    pthread_key_delete(made->thread_key);
    munmap(made->link, opstat_process_bytes_(made->small_catalog));
  }
  /* Release: pairs with the acquire below, and in opstat_visit_module_. */
  __atomic_store_n(&opstat_any_slot_, search.process, __ATOMIC_RELEASE);
  return search.process;
}

/* Returns NULL if the kernel cannot give the memory; markers then do nothing. */
static inline struct opstat_process_* opstat_find_process_(void) {
  struct opstat_process_* process = __atomic_load_n(&opstat_any_slot_, __ATOMIC_ACQUIRE);
  return OPSTAT_LIKELY_(process) ? process : opstat_locate_process_();
}

#endif
