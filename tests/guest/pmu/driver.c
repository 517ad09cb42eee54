// The guest's driver for the PMU that plugin.c emulates. It loads only where that device is.
//
// Each CPU has fixed counters for instructions and cycles, and some general ones. They have 48 bits
// and count up to an overflow from minus the period, as Intel's and AMD's do, so that the kernel's
// perf core and a program's rdpmc see what they would on those. A cycle is an instruction.
#include <asm/mmu_context.h>
#include <asm/nmi.h>
#include <asm/trapnr.h>
#include <linux/cpu.h>
#include <linux/kdebug.h>
#include <linux/kprobes.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/perf_event.h>
#include <linux/version.h>

#include "page.h"

// The switches, which docs/testing.md describes. All but `hybrid` may change while nothing counts.
static int counters = 4, read_ns, percent = 100;
static bool watchdog, interrupts = true, sampling = true, offcore = true, intel, hybrid, held,
                      stale_page;
module_param(counters, int, 0644);
module_param(watchdog, bool, 0644);
module_param(interrupts, bool, 0644);
module_param(sampling, bool, 0644);
module_param(offcore, bool, 0644);
module_param(intel, bool, 0644);
module_param(held, bool, 0644);
module_param(percent, int, 0644);
module_param(read_ns, int, 0644);
module_param(stale_page, bool, 0644);
module_param(hybrid, bool, 0444);
// What has happened so far.
static unsigned long rdpmcs, reads, overflows;
module_param(rdpmcs, ulong, 0444);
module_param(reads, ulong, 0444);
module_param(overflows, ulong, 0444);

enum { FIXED_INSTRUCTIONS, FIXED_CYCLES, FIRST_GENERAL, MOST_COUNTERS = 10, WIDTH = 48 };
#define COUNTER_MASK (BIT_ULL(WIDTH) - 1)
#define LONGEST_PERIOD ((s64)(COUNTER_MASK >> 1))

struct counter {
  struct perf_event* event;
  bool runs;
  u64 value;  // when it was last started or stopped
  u64 since;  // the plugin's count at that time
};
static struct counter all_counters[MOST_CPUS][MOST_COUNTERS];
static struct cpu_counts* page;
static struct pmu pmus[2];

// The kernel does not export these.
static int (*report_overflow)(struct perf_event*, struct perf_sample_data*, struct pt_regs*);
static smp_call_func_t update_rdpmc_access;

static struct counter* counter_at(int index) { return &all_counters[smp_processor_id()][index]; }

static u64 plugin_count(const struct perf_event* event) {
  return READ_ONCE(page[smp_processor_id()].count[event->hw.config]);
}

static u64 read_counter(const struct counter* counter) {
  const u64 counted = counter->runs ? plugin_count(counter->event) - counter->since : 0;
  return (counter->value + counted * percent / 100) & COUNTER_MASK;
}

static s64 sign_extended(u64 value) { return sign_extend64(value, WIDTH - 1); }

// Tells the plugin when the first counter of each kind will overflow.
static void set_limits(void) {
  u64 limits[KINDS] = {};
  int index;
  for (index = 0; index < MOST_COUNTERS && interrupts && percent; ++index) {
    const struct counter* counter = counter_at(index);
    u64 limit;
    if (!counter->runs) continue;
    limit = counter->since + DIV_ROUND_UP(-sign_extended(counter->value) * 100ULL, percent);
    limits[counter->event->hw.config] = min_not_zero(limits[counter->event->hw.config], limit);
  }
  memcpy(page[smp_processor_id()].limit, limits, sizeof limits);
}

// As on x86, this leaves prev_count without its sign.
static void update(struct perf_event* event) {
  const u64 now = read_counter(counter_at(event->hw.idx));
  const u64 counted = (now - local64_xchg(&event->hw.prev_count, now)) & COUNTER_MASK;
  local64_add(counted, &event->count);
  local64_sub(counted, &event->hw.period_left);
}

static void begin_period(struct perf_event* event) {
  struct hw_perf_event* hw = &event->hw;
  struct counter* counter = counter_at(hw->idx);
  const s64 period = hw->sample_period;
  s64 left = local64_read(&hw->period_left);
  if (left <= 0) {
    left = left <= -period ? period : left + period;
    local64_set(&hw->period_left, left);
    hw->last_period = period;
  }
  left = min(left, LONGEST_PERIOD);
  local64_set(&hw->prev_count, -left);
  counter->value = -left & COUNTER_MASK;
  counter->since = plugin_count(event);
  perf_event_update_userpage(event);
}

static void start(struct perf_event* event, int flags) {
  event->hw.state = 0;
  counter_at(event->hw.idx)->runs = true;
  begin_period(event);
  set_limits();
}

static void stop(struct perf_event* event, int flags) {
  struct counter* counter = counter_at(event->hw.idx);
  if (!counter->runs) return;
  update(event);
  counter->value = read_counter(counter);
  counter->runs = false;
  event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
  set_limits();
}

static int fixed_counter(const struct perf_event* event) {
  const u64 code = event->hw.config_base;
  return code == 0xc0 ? FIXED_INSTRUCTIONS : code == 0x3c ? FIXED_CYCLES : -1;
}

// Returns the counter for an event, of those that are not `taken`, or -1.
static int place(const struct perf_event* event, unsigned long taken) {
  const int fixed = fixed_counter(event);
  const int general = find_next_zero_bit(&taken, MOST_COUNTERS, FIRST_GENERAL);
  if (fixed >= 0 && !test_bit(fixed, &taken)) return fixed;
  return general < min(FIRST_GENERAL + counters, (int)MOST_COUNTERS) ? general : -1;
}

static int add(struct perf_event* event, int flags) {
  unsigned long taken = held ? ~0UL : watchdog ? BIT(FIXED_CYCLES) : 0;
  int index;
  for (index = 0; index < MOST_COUNTERS; ++index)
    taken |= counter_at(index)->event ? BIT(index) : 0;
  index = place(event, taken);
  if (index < 0) return -EAGAIN;
  counter_at(index)->event = event;
  event->hw.idx = index;
  event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
  if (flags & PERF_EF_START) start(event, PERF_EF_RELOAD);
  return 0;
}

static void del(struct perf_event* event, int flags) {
  stop(event, PERF_EF_UPDATE);
  counter_at(event->hw.idx)->event = NULL;
  event->hw.idx = -1;
  perf_event_update_userpage(event);
}

static void read_event(struct perf_event* event) {
  const u64 until = rdtsc() + read_ns;
  ++reads;
  while (rdtsc() < until) barrier();
  if (event->hw.idx >= 0) update(event);
}

static int on_nmi(unsigned int type, struct pt_regs* regs) {
  int index;
  for (index = 0; index < MOST_COUNTERS; ++index) {
    struct counter* counter = counter_at(index);
    struct perf_event* event = counter->event;
    struct perf_sample_data data;
    u64 period;
    if (!counter->runs || sign_extended(read_counter(counter)) < 0) continue;
    ++overflows;
    update(event);
    period = event->hw.last_period;
    begin_period(event);
    // Before Linux 6.16, Intel's driver gives a sample the period that follows it.
    perf_sample_data_init(&data, 0, intel ? event->hw.last_period : period);
    if (report_overflow(event, &data, regs)) stop(event, 0);
  }
  set_limits();
  return NMI_HANDLED;
}

// The event's code on a Skylake; 0 if there is none.
static u64 raw_code(const struct perf_event_attr* attr) {
  static const u64 kGeneric[] = {0x3c, 0xc0, 0x4f2e, 0x412e};
  const u32 config = attr->config;
  const bool misses = config >> 16 == PERF_COUNT_HW_CACHE_RESULT_MISS;
  if (attr->type == PERF_TYPE_HARDWARE) return config < ARRAY_SIZE(kGeneric) ? kGeneric[config] : 0;
  if (attr->type != PERF_TYPE_HW_CACHE) return config;
  if ((u16)config == PERF_COUNT_HW_CACHE_L1D) return misses ? 0x151 : 0x81d0;
  if ((u16)config == PERF_COUNT_HW_CACHE_LL) return misses ? 0x412e : 0x4f2e;
  return 0;
}

// An Ice Lake server's event for the requests that config1 selects, and its choice of all reads
// that DRAM answers.
#define OFFCORE_RESPONSE 0x1b7
#define READS_FROM_DRAM 0x73c000477

static enum kind kind_of(u64 code, u64 config1) {
  if (code == OFFCORE_RESPONSE && config1 == READS_FROM_DRAM) return KIND_LL_MISSES;
  if (code == 0x3c || code == 0xc0) return KIND_INSTRUCTIONS;
  if (code == 0x81d0) return KIND_ACCESSES;
  if (code == 0x151 || code == 0x4f2e) return KIND_L1_MISSES;
  return code == 0x412e ? KIND_LL_MISSES : KIND_NOTHING;
}

// As on real PMUs, this takes no notice of the counters that others hold.
static bool fits_its_group(struct perf_event* event) {
  struct perf_event* leader = event->group_leader;
  struct perf_event* member;
  unsigned long taken = 0;
  if (leader != event && !is_software_event(leader)) {
    if (leader->pmu != event->pmu) return false;
    taken = BIT(place(leader, 0));
  }
  list_for_each_entry(member, &leader->sibling_list, sibling_list) {
    if (!is_software_event(member)) taken |= BIT(place(member, taken));
  }
  return place(event, taken) >= 0;
}

static int init_event(struct perf_event* event) {
  struct hw_perf_event* hw = &event->hw;
  const u32 type = event->attr.type;
  const u64 code = raw_code(&event->attr);
  if (type != event->pmu->type && type != PERF_TYPE_HARDWARE && type != PERF_TYPE_HW_CACHE)
    return -ENOENT;
  if (!code) return -ENOENT;
  if (code == OFFCORE_RESPONSE && !offcore) return -ENXIO;
  if (is_sampling_event(event) && !sampling) return -EOPNOTSUPP;
  hw->config = event->attr.exclude_user ? KIND_NOTHING : kind_of(code, event->attr.config1);
  hw->config_base = code;
  hw->idx = -1;
  hw->flags |= PERF_EVENT_FLAG_USER_READ_CNT;
  if (!is_sampling_event(event)) hw->sample_period = LONGEST_PERIOD;
  // Intel's driver in Linux 6.12 guesses the first period of an event that has a frequency.
  if (intel && event->attr.freq && LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0))
    hw->sample_period =
        (fixed_counter(event) >= 0 ? 500000000 : 1000000) / event->attr.sample_freq + 1;
  hw->last_period = hw->sample_period;
  local64_set(&hw->period_left, hw->sample_period);
  return fits_its_group(event) ? 0 : -EINVAL;
}

static int user_index(struct perf_event* event) { return event->hw.idx + 1; }

static void on_mapped(struct perf_event* event, struct mm_struct* mm) {
  if (atomic_inc_return(&mm->context.perf_rdpmc_allowed) == 1)
    on_each_cpu_mask(mm_cpumask(mm), update_rdpmc_access, NULL, 1);
  if (!stale_page) return;
  // What mmap() leaves in the page if a read() has come just before it.
  local_irq_disable();
  if (event->oncpu == smp_processor_id()) update(event);
  perf_event_update_userpage(event);
  local_irq_enable();
}

static void on_unmapped(struct perf_event* event, struct mm_struct* mm) {
  if (atomic_dec_and_test(&mm->context.perf_rdpmc_allowed))
    on_each_cpu_mask(mm_cpumask(mm), update_rdpmc_access, NULL, 1);
}

// QEMU's rdpmc raises #GP where the kernel forbids it, as it should, and otherwise #UD.
static int emulate_rdpmc(struct notifier_block* block, unsigned long reason, void* data) {
  const struct die_args* args = data;
  struct pt_regs* regs = args->regs;
  u16 opcode = 0;
  u64 value;
  if (reason != DIE_TRAP || args->trapnr != X86_TRAP_UD || !user_mode(regs) ||
      copy_from_user_nofault(&opcode, (void __user*)regs->ip, 2) || opcode != 0x330f ||
      (u32)regs->cx >= MOST_COUNTERS) {
    return NOTIFY_DONE;
  }
  ++rdpmcs;
  value = read_counter(counter_at((u32)regs->cx));
  regs->ax = (u32)value;
  regs->dx = value >> 32;
  regs->ip += 2;
  return NOTIFY_STOP;
}
static struct notifier_block rdpmc_notifier = {.notifier_call = emulate_rdpmc};

// With two kinds of core, the even CPUs are of the first.
static bool is_on(const struct pmu* pmu, int cpu) { return !hybrid || pmu == &pmus[cpu % 2]; }
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
static int runs_here(struct perf_event* event) { return is_on(event->pmu, smp_processor_id()); }
#else
static bool is_not_on(struct pmu* pmu, int cpu) { return !is_on(pmu, cpu); }
#endif

static ssize_t cpus_show(struct device* device, struct device_attribute* attribute, char* text) {
  struct cpumask cpus = {};
  int cpu;
  for_each_online_cpu(cpu) {
    if (is_on(dev_get_drvdata(device), cpu)) cpumask_set_cpu(cpu, &cpus);
  }
  return cpumap_print_to_pagebuf(true, text, &cpus);
}
static DEVICE_ATTR_RO(cpus);
PMU_FORMAT_ATTR(event, "config:0-7");
PMU_FORMAT_ATTR(umask, "config:8-15");
static struct attribute* formats[] = {&format_attr_event.attr, &format_attr_umask.attr, NULL};
static struct attribute* cpu_lists[] = {&dev_attr_cpus.attr, NULL};
static const struct attribute_group format_group = {.name = "format", .attrs = formats};
static const struct attribute_group cpus_group = {.attrs = cpu_lists};
static const struct attribute_group* groups[] = {&cpus_group, &format_group, NULL};

static int register_pmu(struct pmu* pmu, const char* name, int type) {
  *pmu = (struct pmu){.task_ctx_nr = perf_hw_context,
                      .capabilities = PERF_PMU_CAP_EXTENDED_HW_TYPE,
                      .attr_groups = hybrid ? groups : groups + 1,
                      .event_init = init_event,
                      .add = add,
                      .del = del,
                      .start = start,
                      .stop = stop,
                      .read = read_event,
                      .event_idx = user_index,
                      .event_mapped = on_mapped,
                      .event_unmapped = on_unmapped};
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
  pmu->capabilities |= PERF_PMU_CAP_HETEROGENEOUS_CPUS;
  pmu->filter_match = runs_here;
#else
  pmu->filter = is_not_on;
#endif
  return perf_pmu_register(pmu, name, type);
}

static void* find_symbol(const char* name) {
  struct kprobe probe = {.symbol_name = "kallsyms_lookup_name"};
  if (register_kprobe(&probe)) return NULL;
  unregister_kprobe(&probe);
  return (void*)((unsigned long (*)(const char*))probe.addr)(name);
}

// The user page gets its pmc_width from a field of x86_pmu, whose layout is in no header package.
// So this tries each field that is 0, which all but a few are on a CPU without a PMU.
static bool set_counter_width(void) {
  void (*fill_page)(struct perf_event*, struct perf_event_mmap_page*, u64) =
      find_symbol("arch_perf_update_userpage");
  int* field = find_symbol("x86_pmu");
  static struct perf_event event;
  static struct perf_event_mmap_page user_page;
  int tries;
  for (tries = 0; fill_page && field && tries < 128 && !user_page.pmc_width; ++tries, ++field) {
    if (*field) continue;
    local_irq_disable();
    *field = WIDTH;
    fill_page(&event, &user_page, 0);
    *field = user_page.pmc_width;
    local_irq_enable();
  }
  return user_page.pmc_width == WIDTH;
}

static int keep_pausing(void* unused) {
  for (; !kthread_should_stop(); cond_resched()) cpu_relax();
  return 0;
}

// QEMU gives another CPU a turn only when this one halts or pauses, and Linux 6.1 does neither
// while it waits for a CPU to start. So the machine boots with one CPU.
static void start_other_cpus(void) {
  struct task_struct* pauser = kthread_run(keep_pausing, NULL, "pauser");
  int cpu;
  for_each_present_cpu(cpu) add_cpu(cpu);
  if (!IS_ERR(pauser)) kthread_stop(pauser);
}

static int __init load(void) {
  struct pci_dev* device = pci_get_device(PCI_VENDOR_ID_REDHAT_QUMRANET, 0x1110, NULL);  // ivshmem
  if (!device || num_possible_cpus() > MOST_CPUS || pci_enable_device(device)) return -ENODEV;
  page = (struct cpu_counts*)pci_iomap(device, 2, MOST_CPUS * sizeof *page);
  if (!page || !page->count[KIND_INSTRUCTIONS]) return -ENODEV;
  report_overflow = find_symbol("perf_event_overflow");
  update_rdpmc_access = find_symbol("cr4_update_pce");
  if (!report_overflow || !update_rdpmc_access || !set_counter_width()) return -ENOENT;
  start_other_cpus();
  register_die_notifier(&rdpmc_notifier);
  register_nmi_handler(NMI_LOCAL, on_nmi, 0, "emulated PMU");
  if (!hybrid) return register_pmu(&pmus[0], "cpu", PERF_TYPE_RAW);
  return register_pmu(&pmus[0], "cpu_core", PERF_TYPE_RAW)
             ?: register_pmu(&pmus[1], "cpu_atom", -1);
}
module_init(load);

MODULE_DESCRIPTION("The PMU of opstat's emulated x86 machine");
MODULE_LICENSE("GPL");  // the kernel's perf functions are for no other modules
