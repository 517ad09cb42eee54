// The header's writer against the daemon's reader. Both use one mapping, so that ThreadSanitizer
// sees that it is the same memory.
#include <opstat/opstat.h>

#include <atomic>
#include <random>
#include <thread>

#include "daemon/markers/ring_reader.h"
#include "tests/catch.h"

namespace opstat::daemon {
namespace {

using profile::InputKind;
constexpr size_t kRingBytes = 32 << 10;

struct Rig {
  Rig() {
    auto session_memory = os::SharedMemory::create("session", Session::kBytes).value().mapping;
    auto ring_memory =
        os::SharedMemory::create("ring", RingReader::memory_bytes(kRingBytes)).value().mapping;
    link.session = &session_memory.header<opstat_session>();
    writer.link = &link;
    writer.ring = &ring_memory.header<opstat_ring>();
    writer.markers = reinterpret_cast<char*>(writer.ring + 1);
    writer.mask = kRingBytes - 1;
    writer.clock = OPSTAT_CLOCK_CPU;
    writer.period = UINT64_MAX;
    reader.emplace(std::move(ring_memory),
                   std::make_shared<Session>(std::move(session_memory), names),
                   RingReader::Setup{1, kRingBytes});
  }

  // Returns the lost calls.
  Result<uint64_t> drain() {
    Result<uint64_t> lost = reader->look(0).map([](auto seen) { return seen.lost_calls; });
    while (lost && reader->has_more())
      lost = reader->read_some(clock, timeline).map([&] { return *lost; });
    return lost;
  }

  void write(uint32_t kind, uint32_t bytes, uint32_t argument) {
    opstat_commit_(&writer, opstat_next_marker_(&writer), opstat_word_(kind, 0, bytes, argument),
                   0);
  }

  std::vector<profile::Input> inputs() {
    std::vector<profile::Input> all;
    timeline.release(UINT64_MAX, [&](const profile::Input& input, const profile::Reading*) {
      all.push_back(input);
    });
    return all;
  }

  opstat_link_ link{};
  opstat_thread_ writer{};
  profile::Names names;
  profile::Timeline timeline;
  TickClock clock{true};
  std::optional<RingReader> reader;
};

}  // namespace

TEST_CASE("Markers arrive in order, and those that do not are counted") {
  constexpr uint32_t kCalls = 300'000;
  Rig rig;
  std::atomic<bool> done = false;
  std::thread program([&] {
    opstat_this_thread_ = &rig.writer;
    for (uint32_t call = 1; call <= kCalls; ++call) {
      opstat_begin(1);
      opstat_mark_(OPSTAT_MARK_TICKET, call, 0);
      opstat_end(1);
      if (call % 1000 == 0) std::this_thread::yield();
    }
    done.store(true, std::memory_order_release);
  });
  uint64_t ended = 0;
  uint32_t last_ticket = 0;
  bool in_order = true;
  bool after_gap = false;
  for (bool last = false; !last;) {
    last = done.load(std::memory_order_acquire);
    ended += rig.drain().value();
    for (const profile::Input& input : rig.inputs()) {
      ended += input.kind == InputKind::kEnd;
      after_gap = after_gap || input.kind == InputKind::kGap;
      if (input.kind != InputKind::kTicket) continue;
      in_order =
          in_order && (after_gap ? input.first > last_ticket : input.first == last_ticket + 1);
      last_ticket = input.first;
      after_gap = false;
    }
  }
  program.join();
  CHECK(in_order);
  CHECK(ended == kCalls);
}

TEST_CASE("A marker of an unknown kind is skipped, also where it runs past the ring's end") {
  Rig rig;
  for (uint32_t ticket = 1; ticket < 1000; ++ticket) {
    rig.write(200, 248, 0);
    rig.write(OPSTAT_MARK_TICKET, 24, ticket);
    REQUIRE(rig.drain());
    const auto inputs = rig.inputs();
    REQUIRE(inputs.size() == 1);
    REQUIRE(inputs[0].first == ticket);
  }
}

TEST_CASE("Impossible sizes and positions end the reading") {
  for (const uint32_t bytes : {8U, 20U, 1032U}) {
    Rig rig;
    rig.write(OPSTAT_MARK_BEGIN, bytes, 1);
    CHECK_FALSE(rig.drain());
  }
  Rig grown;
  grown.write(OPSTAT_MARK_GROWN, 16, 8 * kRingBytes);
  CHECK_FALSE(grown.drain());
  for (const uint64_t head : {uint64_t{3}, uint64_t{kRingBytes + 16}, ~uint64_t{0}}) {
    Rig rig;
    rig.writer.ring->head = head;
    CHECK_FALSE(rig.drain());
  }
}

TEST_CASE("Any ticks become a time that is not in the future") {
  const TickClock clock(true);
  std::mt19937_64 random(3);
  for (int i = 0; i < 1000; ++i) REQUIRE(clock.to_ns(random() >> random() % 64, 5000) <= 5000);
}

}  // namespace opstat::daemon
