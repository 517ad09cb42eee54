/* Names, shapes and details: an append-only log with a hash table over it.
 *
 * The process keeps its own copy, so that handles outlive fork and the daemon, and mirrors it into
 * the session. Finding an entry takes no lock. */
#ifndef OPSTAT_DETAIL_CATALOG_H
#define OPSTAT_DETAIL_CATALOG_H

#include "locate.h"

struct opstat_key_ {
  uint32_t kind;
  uint32_t parent;
  const char* first;
  const char* second;
  uint16_t first_bytes;
  uint16_t second_bytes;
};

/* A property has no handle, and its second text is a value that a later entry may replace. */
static inline int opstat_is_property_(const struct opstat_key_* key) {
  return key->kind == OPSTAT_ENTRY_DETAIL || key->kind == OPSTAT_ENTRY_WORK ||
         key->kind == OPSTAT_ENTRY_ROLE || key->kind == OPSTAT_ENTRY_MARKED_POOL;
}

static inline uint32_t* opstat_bucket_(struct opstat_process_* process,
                                       const struct opstat_key_* key) {
  uint32_t hash = key->kind + key->parent * 8; /* FNV-1a from here on */
  uint16_t i = 0;
  for (i = 0; i < key->first_bytes; ++i) hash = (hash ^ (uint8_t)key->first[i]) * 16777619U;
  return &process->buckets[(hash ^ hash >> 15) % OPSTAT_BUCKETS_];
}

static inline int opstat_same_second_(const struct opstat_entry* entry,
                                      const struct opstat_key_* key) {
  return entry->second_bytes == key->second_bytes &&
         memcmp((const char*)(entry + 1) + entry->first_bytes, key->second, key->second_bytes) == 0;
}

/* Returns the entry for the key, or NULL, and moves *from on to the word that points to it. */
static inline struct opstat_entry* opstat_find_entry_(struct opstat_process_* process,
                                                      const struct opstat_key_* key,
                                                      uint32_t** from) {
  for (;;) {
    /* Acquire: pairs with the releases in opstat_append_entry_. */
    const uint32_t at = __atomic_load_n(*from, __ATOMIC_ACQUIRE);
    struct opstat_entry* entry = NULL;
    if (!at) return NULL;
    /* Acquire: pairs with the release in opstat_grow_catalog_. */
    entry = (struct opstat_entry*)(void*)(__atomic_load_n(&process->catalog, __ATOMIC_ACQUIRE) +
                                          at - 1);
    if (entry->kind == key->kind && entry->parent == key->parent &&
        entry->first_bytes == key->first_bytes &&
        memcmp(entry + 1, key->first, key->first_bytes) == 0 &&
        (opstat_is_property_(key) || opstat_same_second_(entry, key))) {
      return entry;
    }
    *from = &entry->next;
  }
}

/* Faults in what a write from `from` to `to` is first to reach, so that no op is charged for it. */
static inline void opstat_populate_(char* base, size_t from, size_t to) {
  const size_t page = OPSTAT_PAGE_;
  const size_t first = (from + page - 1) / page * page;
  if (first < to) {
    opstat_advise_(base + first, (to - first + page - 1) / page * page,
                   OPSTAT_MADV_POPULATE_WRITE_);
  }
}

/* The caller holds the catalog's lock. */
static inline void opstat_publish_catalog_(struct opstat_process_* process) {
  struct opstat_link_* link = process->link;
  char* shared = link->mirror ? link->mirror : (char*)link->session;
  const size_t from = OPSTAT_HEADER_BYTES + (size_t)link->published;
  const size_t bytes = process->catalog_bytes - link->published;
  if (!shared) return;
  opstat_populate_(shared, link->published ? from : 0, from + bytes);
  memcpy(shared + from, process->catalog + link->published, bytes);
  link->published = process->catalog_bytes;
  __atomic_store_n(&link->session->refused_entries, process->refused_entries, __ATOMIC_RELAXED);
  /* Release: pairs with the daemon's acquire in Session::read_catalog. */
  __atomic_store_n(&link->session->catalog_bytes, link->published, __ATOMIC_RELEASE);
}

/* Of the session's mapping that holds the catalog. */
static inline size_t opstat_session_bytes_(uint32_t small_catalog) {
  return small_catalog && small_catalog < OPSTAT_CATALOG_BYTES
             ? (size_t)small_catalog + OPSTAT_PAGE_
             : (size_t)OPSTAT_HEADER_BYTES + OPSTAT_CATALOG_BYTES;
}

/* Doubles a small catalog. The old copy stays, since other threads may be searching it. */
OPSTAT_SLOW_ int opstat_grow_catalog_(struct opstat_process_* process) {
  struct opstat_link_* link = process->link;
  const uint32_t bytes = 2 * process->small_catalog;
  char* larger = NULL;
  if (link->mirror && link->mirror_bytes < opstat_session_bytes_(bytes)) {
    larger = opstat_map_more_(link->mirror, link->mirror_bytes, opstat_session_bytes_(bytes));
    if (!larger) return 0;
    link->mirror = larger;
    link->mirror_bytes = opstat_session_bytes_(bytes);
  }
  larger = (char*)opstat_map_private_(bytes);
  if (!larger) return 0;
  opstat_populate_(larger, 0, process->catalog_bytes);
  memcpy(larger, process->catalog, process->catalog_bytes);
  __atomic_store_n(&process->catalog, larger, __ATOMIC_RELEASE);
  __atomic_store_n(&process->small_catalog, bytes, __ATOMIC_RELEASE);
  return 1;
}

/* The caller holds the lock. Each store leaves a whole catalog, in case another thread forks. */
static inline uint32_t opstat_append_entry_(struct opstat_process_* process,
                                            const struct opstat_key_* key, uint32_t* bucket) {
  const uint32_t at = process->catalog_bytes;
  const uint32_t bytes =
      ((uint32_t)sizeof(struct opstat_entry) + key->first_bytes + key->second_bytes + 7) & ~7U;
  /* The last quarter is kept for names, however many shapes and details there are. */
  const uint32_t room = key->parent ? OPSTAT_CATALOG_BYTES / 4 * 3 : OPSTAT_CATALOG_BYTES;
  const int fits =
      at + bytes <= room && (!process->small_catalog || at + bytes <= process->small_catalog ||
                             opstat_grow_catalog_(process));
  struct opstat_entry* entry = (struct opstat_entry*)(void*)(process->catalog + at);
  uint32_t* to_old = bucket;
  const struct opstat_entry* old = opstat_find_entry_(process, key, &to_old);
  if (old && opstat_same_second_(old, key)) return old->handle;
  if (!fits) {
    ++process->refused_entries;
    return 0;
  }
  if (old) __atomic_store_n(to_old, old->next, __ATOMIC_RELEASE);
  opstat_populate_(process->catalog, at, at + bytes);
  entry->bytes = bytes;
  entry->kind = key->kind;
  entry->handle = opstat_is_property_(key) ? 0 : ++process->handles;
  entry->parent = key->parent;
  entry->next = *bucket;
  entry->first_bytes = key->first_bytes;
  entry->second_bytes = key->second_bytes;
  memcpy(entry + 1, key->first, key->first_bytes);
  memcpy((char*)(entry + 1) + key->first_bytes, key->second, key->second_bytes);
  __atomic_store_n(&process->catalog_bytes, at + bytes, __ATOMIC_RELEASE);
  opstat_publish_catalog_(process); /* before another thread can find the handle and use it */
  __atomic_store_n(bucket, at + 1, __ATOMIC_RELEASE);
  return entry->handle;
}

OPSTAT_SLOW_ uint32_t opstat_intern_(const struct opstat_key_* key) {
  struct opstat_process_* process = opstat_find_process_();
  const struct opstat_entry* entry = NULL;
  uint32_t* bucket = NULL;
  uint32_t* from = NULL;
  uint32_t handle = 0;
  if (!process) return 0;
  from = bucket = opstat_bucket_(process, key);
  entry = opstat_find_entry_(process, key, &from);
  if (entry && opstat_same_second_(entry, key)) return entry->handle;

  opstat_lock_(&process->link->catalog_lock, INT64_MAX);
  handle = opstat_append_entry_(process, key, bucket);
  if (!handle) opstat_publish_catalog_(process);
  opstat_unlock_(&process->link->catalog_lock);
  return handle;
}

static inline uint16_t opstat_text_bytes_(const char* text) {
  const size_t bytes = text ? strlen(text) : 0;
  return (uint16_t)(bytes < OPSTAT_MAX_TEXT_BYTES ? bytes : (size_t)OPSTAT_MAX_TEXT_BYTES);
}

static inline uint32_t opstat_intern_text_(uint32_t kind, uint32_t parent, const char* first,
                                           const char* second) {
  const struct opstat_key_ key = {kind,
                                  parent,
                                  first ? first : "",
                                  second ? second : "",
                                  opstat_text_bytes_(first),
                                  opstat_text_bytes_(second)};
  return opstat_intern_(&key);
}

#endif
