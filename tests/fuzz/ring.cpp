// All that a program can write into its catalog and two rings, through to a report.
#include "daemon/markers/ring_reader.h"
#include "tests/fuzz/reporting.h"

namespace opstat::fuzz {
namespace {

using daemon::RingReader;
constexpr size_t kRingBytes = 4096;

struct Writer {
  Writer(const std::shared_ptr<profile::Session>& session, const RingReader::Setup& setup) {
    auto memory =
        os::SharedMemory::create("ring", RingReader::memory_bytes(kRingBytes)).value().mapping;
    ring = &memory.header<opstat_ring>();
    reader.emplace(std::move(memory), session, setup);
  }

  void mark(Bytes& bytes, uint64_t ticks) const {
    const uint8_t flags = bytes.next();
    const uint8_t words = bytes.next() % 8;
    const opstat_marker marker{static_cast<uint8_t>(bytes.next() % (OPSTAT_MARK_ACCOUNT + 2)),
                               static_cast<uint8_t>(words ? flags : 0),
                               static_cast<uint16_t>(16 + 8 * words), bytes.number32(), ticks};
    std::array<uint64_t, 10> all{};
    std::memcpy(all.data(), &marker, sizeof marker);
    for (size_t word = 0; word < words; ++word) all[2 + word] = bytes.number();
    write(all, marker.bytes);
  }

  // With the thread's pair of words, and perhaps the process's and those of one or two workers.
  void account(Bytes& bytes, uint64_t ticks) const {
    const size_t words = 2 + 2 * (bytes.next() % 4U);
    const opstat_marker marker{OPSTAT_MARK_ACCOUNT, bytes.next(),
                               static_cast<uint16_t>(16 + 8 * words), bytes.number32(), ticks};
    std::array<uint64_t, 10> all{};
    std::memcpy(all.data(), &marker, sizeof marker);
    for (size_t word = 0; word < words; ++word) all[2 + word] = bytes.number();
    write(all, marker.bytes);
  }

  void write(const std::array<uint64_t, 10>& words, size_t bytes) const {
    std::memcpy(reinterpret_cast<char*>(ring + 1) + ring->head % kRingBytes, words.data(), bytes);
    ring->head += bytes;
  }

  bool drain(profile::Profile& profile) {
    static const daemon::TickClock kClock(false);
    bool heard = reader->look(0).has_value();
    while (heard && reader->has_more())
      heard = reader->read_some(kClock, profile.timeline()).has_value();
    return heard;
  }

  opstat_ring* ring;
  std::optional<RingReader> reader;
};

void add_entry(Bytes& bytes, opstat_session& session, uint32_t& handles) {
  const uint32_t kind = bytes.next() % 10;
  const std::string_view first = bytes.take(bytes.next() % 8);
  const std::string texts = std::string(first).append(bytes.take(bytes.next() % 20));
  const opstat_entry entry{static_cast<uint32_t>(sizeof entry + texts.size()),
                           kind,
                           kind <= 3 ? ++handles : 0,
                           bytes.number32(),
                           0,
                           static_cast<uint16_t>(first.size()),
                           static_cast<uint16_t>(texts.size() - first.size())};
  char* at = reinterpret_cast<char*>(&session + 1) + session.catalog_bytes % 65'536;
  std::memcpy(at, &entry, sizeof entry);
  texts.copy(at + sizeof entry, texts.size());
  session.catalog_bytes += entry.bytes;
}

const Target kRing("ring", [](Bytes bytes) {
  const bool by_accounts = bytes.next() % 2 != 0;
  Reporting viewers(by_accounts);
  auto memory = os::SharedMemory::create("session", profile::Session::kBytes).value().mapping;
  auto& header = memory.header<opstat_session>();
  const auto session =
      std::make_shared<profile::Session>(std::move(memory), viewers.profile.names());
  session->set_workers(std::array{2U, 3U});
  const collectors::GroupPlan groups{{{0, {2}, {{}}}}, profile::bit(2)};
  std::array writers{Writer(session, {1, kRingBytes}), Writer(session, {2, kRingBytes, &groups})};
  uint32_t handles = 0;
  uint64_t ticks = 1000;
  for (bool heard = true; heard && !bytes.empty();) {
    const uint8_t step = bytes.next();
    Writer& writer = writers[step >> 7];
    if (step % 16 == 0) {
      add_entry(bytes, header, handles);
    } else if (step % 16 == 1) {  // noise, in the headers too
      char* at =
          step & 16 ? reinterpret_cast<char*>(&header) : reinterpret_cast<char*>(writer.ring);
      at += bytes.number() % kRingBytes;
      bytes.take(bytes.next() % 32).copy(at, 32);
    } else if (step % 16 == 2) {
      heard = writer.drain(viewers.profile);
      viewers.profile.catch_up(ticks);
      if (step & 16) viewers.report(1);
    } else if (step % 16 == 3) {
      using Kind = profile::InputKind;
      constexpr std::array kKinds{Kind::kFault, Kind::kSwitchIn, Kind::kSwitchOut,
                                  Kind::kThreadExit};
      viewers.profile.timeline().record_stream(0).push({.time = ++ticks,
                                                        .tid = bytes.next() % 3 + 1U,
                                                        .kind = kKinds[step / 16 % 4],
                                                        .amount = 1});
    } else {
      const uint64_t at = step % 16 == 4 ? bytes.number() : ticks += step;
      if (by_accounts ? step % 16 != 5 : step % 16 == 5) writer.account(bytes, at);
      writer.mark(bytes, at);
    }
  }
  for (Writer& writer : writers) writer.drain(viewers.profile);
  viewers.finish();
});

}  // namespace
}  // namespace opstat::fuzz
