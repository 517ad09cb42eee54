/* The memory that QEMU's plugin and the guest's driver share: one struct cpu_counts for each CPU.
 * QEMU runs one CPU at a time and calls the plugin on that CPU's behalf, so nothing here races. */
#ifndef OPSTAT_GUEST_PAGE_H
#define OPSTAT_GUEST_PAGE_H

/* What the plugin counts, all of it in user mode. Nothing ever adds to KIND_NOTHING. */
enum kind { KIND_INSTRUCTIONS, KIND_ACCESSES, KIND_L1_MISSES, KIND_LL_MISSES, KIND_NOTHING, KINDS };

enum { MOST_CPUS = 8 };

struct cpu_counts {
  unsigned long long count[KINDS]; /* the plugin writes these */
  /* The driver writes these. When a count reaches its limit, the plugin sets the limit to 0, which
   * means none, and raises an NMI. */
  unsigned long long limit[KINDS];
};

#endif
