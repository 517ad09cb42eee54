// What a daemon in an attacker's hands could ask of the broker. All of it is about this process.
#include <fcntl.h>
#include <linux/perf_event.h>

#include "daemon/broker/server.h"
#include "os/socket.h"
#include "tests/fuzz/target.h"

namespace opstat::fuzz {
namespace {

void check_attr(const collectors::OpenRequest& request) {
  perf_event_attr attr{};
  if (!fill_attr(request, {}, attr)) return;
  expect(attr.type < PERF_TYPE_MAX && attr.type != PERF_TYPE_TRACEPOINT,
         "the event is a core's or software's");
  expect(attr.exclude_kernel || (request.code.counts_kernel() && !attr.inherit),
         "only a group counts kernel mode");
  constexpr uint64_t kHarmless = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                 PERF_SAMPLE_PERIOD | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |
                                 PERF_SAMPLE_IDENTIFIER;
  expect((attr.sample_type & ~kHarmless) == 0 && !attr.sigtrap && !attr.pinned && !attr.exclusive,
         "samples hold no registers or memory, and the event disturbs nobody");
}

const Target kBroker("broker", [](Bytes bytes) {
  static const broker::Server kServer(std::nullopt);
  const auto sockets = os::socket_pair(SOCK_SEQPACKET).value();
  os::Fd leader;
  while (!bytes.empty()) {
    broker::Request request;
    collectors::OpenRequest& event = request.event;
    event = {static_cast<collectors::OpenRequest::Purpose>(bytes.number32()),
             bytes.number32(),
             static_cast<int32_t>(bytes.number32() - 1),
             bytes.number32(),
             bytes.number32(),
             bytes.number32(),
             bytes.number32() << 12,
             {bytes.number32(), bytes.number32(), bytes.number(), bytes.number(), bytes.number(),
              static_cast<collectors::EventCode::Modes>(bytes.number32())}};
    check_attr(event);
    event.tid = static_cast<uint32_t>(gettid());
    const uint8_t way = bytes.next();
    size_t size = way % 8 == 0 ? bytes.number() % sizeof request + 1 : sizeof event;
    if (way % 8 == 1) {
      size = sizeof request;
      request.file = {static_cast<os::FileRequest::Kind>(bytes.number32()), event.tid,
                      bytes.number32(), bytes.number32(), bytes.number()};
      request.file.path.fill(way & 16 ? 'x' : '\0');
      bytes.take(bytes.next()).copy(request.file.path.data(), request.file.path.size());
    }
    const int with = leader.get();
    const auto sent =
        os::send_bytes(sockets.first.get(), std::as_bytes(std::span(&request, 1)).first(size),
                       std::span(&with, leader && way & 8 ? 1 : 0));
    if (!sent || !kServer.answer(sockets.second.get())) return;
    broker::Reply reply;
    auto received = os::receive_message(sockets.first.get(), reply, 1).value();
    expect(received.fds.empty() == (reply.error != 0), "it answers with a descriptor or an error");
    if (reply.error) continue;
    if (size == sizeof request)
      expect((fcntl(received.fds[0].get(), F_GETFL) & O_ACCMODE) == O_RDONLY,
             "a file is only for reading");
    leader = std::move(received.fds[0]);
  }
});

}  // namespace
}  // namespace opstat::fuzz
