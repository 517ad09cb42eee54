// The few ways in which opstat opens an event. The broker takes these and nothing wider.
#pragma once

#include <linux/perf_event.h>

#include <span>

#include "collectors/request/event_code.h"
#include "os/error.h"

namespace opstat::collectors {

// All the events that share a ring have one sample_type. That of a CPU's events lacks the period,
// because a software event that is asked for its period makes a sample of every count.
inline constexpr uint64_t kGroupSampleType =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
inline constexpr uint64_t kCpuSampleType =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

struct OpenRequest {
  enum class Purpose : uint32_t {
    kGroupLeader,  // of one thread's counters, which that thread will get
    kGroupMember,
    kTotal,  // over a thread and those that it starts
    // These are inherited if they are on one CPU.
    kRecords,     // of switches, threads, names and mapped code, and perhaps faults
    kDoorbell,    // wakes a reader when a thread starts or ends
    kFaults,      // a record of each
    kSomeFaults,  // of one in `period`
    kTimer,       // samples where the CPU time goes
  };

  Purpose purpose = Purpose::kGroupLeader;
  uint32_t tid = 0;
  int32_t cpu = -1;
  uint32_t wake_bytes = 0;     // for a group: that it is sampled
  uint32_t from_exec = 0;      // start counting at the next exec
  uint32_t with_children = 0;  // follow child processes too
  uint32_t period = 0;         // counts from one sample to the next; 0 is as 1
  EventCode code;
};

// All but a group's members start disabled. Only a group may count kernel mode, and one that is not
// sampled carries no addresses.
// `core_pmu_types` are the only types allowed beyond the kernel's fixed ones.
Result<> fill_attr(const OpenRequest& request, std::span<const uint32_t> core_pmu_types,
                   perf_event_attr& attr);

// Turns the errno of perf_event_open into its likely cause, and the remedy.
std::string explain_refusal(int code, const OpenRequest& request, std::string_view paranoid_level,
                            bool has_pmu);

}  // namespace opstat::collectors
