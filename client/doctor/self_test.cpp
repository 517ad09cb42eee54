#include "client/doctor/self_test.h"

#include <opstat/opstat.h>

#include <algorithm>
#include <random>
#include <vector>

#include "os/mapping.h"
#include "os/procfs.h"
#include "os/text.h"

// Not sanitized, so that the answers hold in such builds too.
#define KNOWN_ANSWER __attribute__((no_sanitize("address", "undefined")))

namespace opstat::client {
namespace {

struct alignas(128) Node {  // two lines, since some CPUs fetch them in pairs
  const Node* next = nullptr;
};

size_t largest_cache_bytes() {
  const std::string folder = "/sys/devices/system/cpu/cpu0/cache";
  size_t largest = 0;
  for (const std::string& index : os::list_folder(folder)) {
    const std::string size = os::read_file(fmt::format("{}/{}/size", folder, index)).value_or("");
    largest = std::max<size_t>(largest, os::parse_number(size.substr(0, size.find('K'))).value_or(0)
                                            << 10);
  }
  return largest;
}

// One random cycle through all the nodes, which no prefetcher can foresee.
KNOWN_ANSWER void chase(const char* name, size_t bytes) {
  std::vector<Node> nodes(bytes / sizeof(Node));
  for (Node& node : nodes) node.next = &node;
  std::minstd_rand random;
  for (size_t i = nodes.size() - 1; i > 0; --i) std::swap(nodes[i].next, nodes[random() % i].next);
  const Node* at = nodes.data();
  const opstat_scope scope(opstat_define(name, ""));
  for (uint64_t step = 0; step < kChasedPointers; ++step) at = at->next;
  __asm__ volatile("" : : "r"(at));
}

KNOWN_ANSWER void touch() {
  const size_t page = os::page_size();
  auto* pages = static_cast<char*>(opstat_map_private_(kTouchedPages * page));
  if (!pages) return;
  madvise(pages, kTouchedPages * page, MADV_NOHUGEPAGE);
  OPSTAT_SCOPE("touch");
  for (uint64_t i = 0; i < kTouchedPages; ++i) *static_cast<volatile char*>(pages + i * page) = 1;
}

void loop() {
  uint64_t turns = kLoopInstructions / 2;
  OPSTAT_SCOPE("loop");
#ifdef __x86_64__
  __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(turns) : : "cc");
#else
  __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(turns) : : "cc");
#endif
}

}  // namespace

void run_self_test() {
  {
    const opstat_op empty = opstat_define("empty", "");
    OPSTAT_SCOPE("around-empty");
    for (int i = 0; i < 100; ++i) const opstat_scope scope(empty);
  }
  loop();
  touch();
  chase("chase-small", size_t{8} << 10);
  chase("chase-large", std::clamp(8 * largest_cache_bytes(), size_t{64} << 20, size_t{512} << 20));
}

}  // namespace opstat::client
